# What the actions share with the follower. They hold the lock on the file `lock` while they use it.

# hold lets the transactions under way finish, and has new ones wait. Those on a dead server never finish, so they are cut off.
hold() {
	for database in $databases; do
		{ console "PAUSE $database" "$drain_seconds" || console "KILL $database"; } &
	done
	wait
}

held() {
	console 'SHOW DATABASES' | awk -F '|' 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "paused") column = i } NR > 1 && $column == 1 { print $1 }'
}

release() { for database in $(held); do console "RESUME $database"; done; }

# routes ADDRESS:PORT prints the section [databases].
routes() {
	echo '[databases]'
	for database in $databases; do echo "$database = host=${1%:*} port=${1##*:}"; done
}

current_server() { sed -n '2s/.* host=\(.*\) port=/\1:/p' "$home/routes.ini" 2>/dev/null; }
