"""What only `townlab app` needs: the server, its pages and the home page."""
