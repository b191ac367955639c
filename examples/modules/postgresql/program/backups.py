# PostgreSQL, the timer and the module all run pgBackRest through this script.
ARCHIVER = """cd {home}
leads() {{
	printf 'GET /leader HTTP/1.0\\r\\n\\r\\n' |
		timeout 10 openssl s_client -quiet -connect {api} -cert identity.pem -key identity.key 2>/dev/null | grep -q '^HTTP/1.. 200'
}}
export PGBACKREST_CONFIG="$PWD/pgbackrest.conf" PGBACKREST_STANZA={stanza} PGBACKREST_LOCK_PATH="$PWD/locks" PGBACKREST_SPOOL_PATH="$PWD/spool"
export PGBACKREST_PG1_PATH="$PWD/data" PGBACKREST_PG1_SOCKET_PATH="$PWD" PGBACKREST_PG1_PORT={port} PGBACKREST_PG1_USER=postgres
backup() {{
	for repo in {repositories}; do pgbackrest --repo=$repo --type=full backup || return; done >backup.log 2>&1
}}
# Until all nodes have proved that they reach the repository, nothing goes there.
[ -e pgbackrest.conf ] || exit 0
case $* in
scheduled) ! leads || sh archiver backup ;;
backup) if backup; then rm -f backup.failed; else cp backup.log backup.failed && exit 1; fi ;;
# The timeline of a standby that was promoted behind Patroni's back would mislead a restore.
*.history) leads && cd data && exec "$@" ;;
*) cd data && exec "$@" ;;
esac
"""


def stanza():
    return str(json_param("backup")["options"]["stanza"])


def repositories():
    return sorted({match[1] for name in json_param("backup")["options"] if (match := re.match(r"repo(\d+)-", name))})


def repository_configuration():
    """The same text on every node."""
    backup = json_param("backup")
    options = {"start-fast": "y", "log-level-file": "off", **backup["options"], "stanza": None}
    for name in backup["secrets"]:
        options[name] = param("backup_" + name).strip()
        if not options[name] or "\n" in options[name]:
            raise Refusal(f"The secret for {name} must be one line, and not empty.")
    lines = [f"{name}={dict(true='y', false='n').get(str(value).lower(), value)}" for name, value in options.items() if value is not None]
    return "\n".join(["[global]", *lines, ""])


def write_archiver():
    if not json_param("backup"):
        for name in ("pgbackrest.conf", "backup.failed"):
            remove(name)
        return
    write("archiver", ARCHIVER.format(home=shlex.quote(HOME), api=shlex.quote(host_port(param("address"), param("api_port"))),
                                      stanza=shlex.quote(stanza()), port=param("port"), repositories=" ".join(repositories())))


def connect_repository(cluster):
    """Takes up a new repository only if every running node can see a file that this one has put there."""
    if not json_param("backup") or read("pgbackrest.conf") == (wanted := repository_configuration()):
        return
    write("pgbackrest.conf.next", wanted)
    probe = f"probe-{os.urandom(8).hex()}"
    try:
        for repository in repositories():
            words = ["pgbackrest", f"--config={HOME}/pgbackrest.conf.next", f"--repo={repository}"]
            if complaint := run(*words, "repo-put", probe, stdin=probe).strip():
                raise Refusal(complaint)
            try:
                for name in cluster.members:
                    if name != ME and cluster.members[name].get("state") == "running":
                        expect_probe(cluster, name, wanted, repository, probe)
            finally:
                run(*words, "repo-rm", probe)
        os.replace("pgbackrest.conf.next", "pgbackrest.conf")
    except Refusal as error:
        raise Refusal(f"{error}\nThe backup repository is refused. Every node must reach the same one, since any of them can become the primary.")
    finally:
        remove("pgbackrest.conf.next")


def expect_probe(cluster, name, configuration, repository, probe):
    with wait(f"{name} does not answer.", lambda: cluster.session(name)) as sql:
        try:
            sql.shell(f"""file="$PWD/pgbackrest.conf.{probe}"; trap 'rm -f "$file"' EXIT; umask 077
                printf %s {shlex.quote(configuration)} >"$file"
                pgbackrest --config="$file" --repo={repository} repo-ls | grep -qx {probe}""")
        except psycopg2.Error:
            raise Refusal(f"{name} does not see a file that {ME} has put into repo{repository}.")


def run_archiver(sql, words):
    """Runs it on the machine of a session, and returns what it prints."""
    sql.shell(f"sh archiver {words} >archiver.log 2>&1 && echo ok >>archiver.log || cat backup.failed >>archiver.log 2>/dev/null || true")
    said = sql("SELECT pg_read_file('../archiver.log')")[0]
    if not said.endswith("ok\n"):
        raise Refusal(said.strip())
    return said.removesuffix("ok\n")


def open_repository(cluster):
    """An archive is of no use without a backup, so this takes the first. It does nothing before the primary has had its turn."""
    if not json_param("backup"):
        return
    with cluster.session(cluster.leader) as sql:
        sql("SELECT pg_advisory_lock(hashtext('concerto backups'))")
        if sql("SELECT pg_read_file('../pgbackrest.conf', 0, 1000000, true)")[0] != repository_configuration():
            return
        found = json.loads(run("pgbackrest", f"--config={HOME}/pgbackrest.conf", "--stanza=" + stanza(), "--output=json", "info"))[0]
        system = sql("SELECT system_identifier FROM pg_control_system()")[0]
        if any(entry["system-id"] != system for entry in found["db"]):
            raise Refusal(f"The repository holds the backups of another database called {stanza()}. Give `restore` to bring that one back, or use another repository.")
        if len({backup["database"]["repo-key"] for backup in found["backup"]}) < len(repositories()):
            run_archiver(sql, "pgbackrest stanza-create")
            run_archiver(sql, "backup")


def backup():
    if read("pgbackrest.conf") is None:
        raise Refusal("This cluster has no repository. Give the module its input `backup`.")
    cluster = led_cluster()
    if cluster.leader == ME:
        with Session() as sql:
            run_archiver(sql, "backup")
        print("The backup is complete.")
