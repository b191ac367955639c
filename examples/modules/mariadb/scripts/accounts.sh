vet_password() { [ -n "$PARAM_PASSWORD" ] || fail "The password of $PARAM_USER is empty, which would let anyone in."; }

# In a grant, _ is a wildcard.
literally() { printf %s "$1" | sed 's/_/\\_/g'; }

# revoke USER PATTERN prints a statement that does nothing if there is no such grant.
revoke() {
	echo "IF EXISTS (SELECT 1 FROM mysql.db WHERE User = '$1' AND Host = '%' AND HEX(Db) = '$(hex "$2")') THEN"
	printf '%s\n' "REVOKE ALL ON \`$2\`.* FROM \`$1\`@'%'; END IF//"
}

hex() { printf %s "$1" | od -An -v -tx1 | tr -d ' \n' | tr a-f A-F; }

note_account() { echo "$PARAM_USER $PARAM_DATABASE" | write "$home/account"; }

# The account `cluster_status` has no privilege. Peers use it to see who is running.
# A former user is locked rather than dropped, since its views and triggers would stop working.
grant() {
	former_user=$PARAM_USER former_database=$PARAM_DATABASE
	[ ! -e "$home/account" ] || read -r former_user former_database <"$home/account"
	pattern=$(literally "$PARAM_DATABASE")
	{
		cat <<-END
			SET sql_mode = '', sql_log_off = 1//
			CREATE USER IF NOT EXISTS cluster_status WITH MAX_USER_CONNECTIONS 20 MAX_STATEMENT_TIME 5//
			CREATE DATABASE IF NOT EXISTS \`$PARAM_DATABASE\`//
			SET @pattern = X'$(hex "$pattern")', @password = PASSWORD(X'$(hex "$PARAM_PASSWORD")')//
			SET @grant = CONCAT('GRANT ALL ON \`', @pattern, '\`.* TO \`$PARAM_USER\`@\`%\` IDENTIFIED BY PASSWORD ', QUOTE(@password))//
			EXECUTE IMMEDIATE @grant//
		END
		if [ "$former_user" != "$PARAM_USER" ]; then
			echo "ALTER USER \`$PARAM_USER\`@'%' ACCOUNT UNLOCK//"
			echo "ALTER USER IF EXISTS \`$former_user\`@'%' ACCOUNT LOCK//"
		fi
		for former in "$former_database" "$(literally "$former_database")"; do
			[ "$former" = "$pattern" ] || revoke "$PARAM_USER" "$former"
		done
	} | sql --delimiter=// --loose-skip-print-query-on-error
	note_account
}
