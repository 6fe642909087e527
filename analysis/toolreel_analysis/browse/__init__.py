"""The queries behind the dashboard's pages and charts."""
