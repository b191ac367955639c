# This release starts, but never passes its health check.
release = "sick"
