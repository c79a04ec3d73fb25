# How long a host waits for a fresh login before it undoes a change of its login rules.
login_undo_seconds: 120
