# psql reads the values from the environment and quotes them. No standby may be connected yet, so nothing waits for one.
grant() {
	sql <<-'END'
		\set VERBOSITY terse
		\getenv database PARAM_DATABASE
		\getenv user PARAM_USER
		\getenv password PARAM_PASSWORD
		\getenv replication_password PARAM_REPLICATION_PASSWORD
		SET synchronous_commit = local;
		SET password_encryption = 'scram-sha-256';
		SET log_statement = none;
		SET log_min_error_statement = panic;
		SET log_min_duration_statement = -1;
		SET log_min_duration_sample = -1;
		SET log_transaction_sample_rate = 0;
		SET pg_stat_statements.track_utility = off;
		SELECT format('CREATE ROLE %I LOGIN', :'user') WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'user') \gexec
		SELECT format('CREATE DATABASE %I', :'database') WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') \gexec
		ALTER DATABASE :"database" OWNER TO :"user";
		ALTER ROLE :"user" PASSWORD :'password';
		ALTER ROLE replicator PASSWORD :'replication_password';
	END
}
