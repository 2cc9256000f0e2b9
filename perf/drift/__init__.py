"""Shows on a real server and a real Prometheus which calls fire the drift alert."""
