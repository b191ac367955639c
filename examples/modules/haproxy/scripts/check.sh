running
