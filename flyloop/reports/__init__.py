"""Reports and videos. They read finished files, and never own the clock."""
