# Only a primary has a WAL writer. This script may run without root, so it reads no file of the server's.
for writer in $(grep -ls '^postgres: .*walwriter' /proc/[0-9]*/cmdline); do
	parent=$(sed -n 's/^PPid:\s*//p' "${writer%/*}/status")
	! grep -qszxF -- "$(realpath -ms "$data")" "/proc/$parent/cmdline" || exit 0
done
exit 1
