def passwords():
    return {**{user: param(name) for user, name in json_param("accounts")["passwords"].items()}, "replicator": param("replication_password")}


def vet_passwords():
    for user, password in passwords().items():
        if not password or user == "replicator" and re.search("[\r\n]", password):
            raise Refusal(f"The password of {user} must be one line, and not empty.")


def write_access_rules():
    """Only the users of the configuration are listed, so a former one can no longer log in."""
    kind = "hostssl" if json_param("tls").get("required") else "host"
    access = [("replication,postgres", "replicator"), ("postgres", "postgres")]
    access += [(",".join(f'"{name}"' for name in databases), f'"{user}"') for user, databases in json_param("accounts")["access"].items()]
    # The socket lies in a directory that only the server's account can enter.
    rules = ["local all postgres trust", "local replication replicator trust"]
    rules += [f"{kind} {databases} {user} {network} scram-sha-256" for network in json_param("networks") for databases, user in access]
    write("pg_hba.conf", "\n".join(rules) + "\n")


def grant(sql):
    """Any node does this on the primary, so a standby never has a password that the primary lacks."""
    def quoted(name):
        return psycopg2.extensions.quote_ident(name, sql.connection)

    sql("SELECT pg_advisory_lock(hashtext('concerto accounts'))")
    for user, password in {**passwords(), "postgres": superuser_password()}.items():
        if not sql("SELECT 1 FROM pg_roles WHERE rolname = %s", user):
            sql(f"CREATE ROLE {quoted(user)} LOGIN")
        sql(f"ALTER ROLE {quoted(user)} PASSWORD %s", psycopg2.extensions.encrypt_password(password, user, sql.connection, "scram-sha-256"))
    sql("ALTER ROLE replicator LOGIN REPLICATION")
    # A standby answers no query under `serializable`, and the others would cut Patroni or pgBackRest off.
    for user in ("postgres", "replicator"):
        for setting in ("default_transaction_isolation = 'read committed'", "default_transaction_read_only = off",
                        "statement_timeout = 0", "idle_session_timeout = 0"):
            sql(f"ALTER ROLE {user} SET {setting}")
    for database, owner in json_param("accounts")["owners"].items():
        if not sql("SELECT 1 FROM pg_database WHERE datname = %s", database):
            sql(f"CREATE DATABASE {quoted(database)} TEMPLATE template0")
        sql(f"ALTER DATABASE {quoted(database)} OWNER TO {quoted(owner)}")
