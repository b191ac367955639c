sql() { mariadb --no-defaults --socket="$home/socket" --user="$(id -un)" --batch --skip-column-names "$@"; }

# The account `cluster_status` has no privilege. Peers use it to see who is running.
grant() {
	password=$(printf %s "$PARAM_PASSWORD" | od -An -v -tx1 | tr -d ' \n')
	sql --loose-skip-print-query-on-error <<-END
		CREATE USER IF NOT EXISTS cluster_status WITH MAX_USER_CONNECTIONS 20 MAX_STATEMENT_TIME 5;
		CREATE DATABASE IF NOT EXISTS \`$PARAM_DATABASE\`;
		SET @grant = CONCAT('GRANT ALL ON \`$PARAM_DATABASE\`.* TO \`$PARAM_USER\` IDENTIFIED BY PASSWORD ', QUOTE(PASSWORD(X'$password')));
		EXECUTE IMMEDIATE @grant;
	END
}
