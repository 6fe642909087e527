"""The dashboard: Streamlit pages that draw what `toolreel_analysis` returns."""
