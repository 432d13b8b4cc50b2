"""What each app does, with no browser in it: a scene steps a model and describes its picture."""
