"""Streamlit's settings. They take precedence over any of the user's own Streamlit config."""

_SAFE = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.disableDataExport": True,  # its CSV would keep formulas alive; the SQL page has one that does not
    "client.toolbarMode": "viewer",
    "client.allowedOrigins": [],
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.postScriptGC": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 1,
}

_THEME = {
    "baseFontSize": 15,
    "baseRadius": "6px",
    "showWidgetBorder": True,
    "paddingTop": "1.2rem",
    "paddingBottom": "2rem",
    "light.primaryColor": "#4f5fd6",
    "light.backgroundColor": "#f8f9fb",
    "light.secondaryBackgroundColor": "#ffffff",
    "light.textColor": "#1b2030",
    "light.borderColor": "#e1e4eb",
    "dark.primaryColor": "#6f7eea",
    "dark.backgroundColor": "#0f1218",
    "dark.secondaryBackgroundColor": "#171b24",
    "dark.textColor": "#e3e6ee",
    "dark.borderColor": "#2a303d",
}

OPTIONS: dict[str, object] = _SAFE | {f"theme.{name}": value for name, value in _THEME.items()}
