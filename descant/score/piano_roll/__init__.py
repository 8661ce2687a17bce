"""Piano rolls: data for the page, a PNG image, and the bars in which two versions differ."""
