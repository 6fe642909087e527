"""What pages share: templates, widgets that live in the URL, and the look."""
