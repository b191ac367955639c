# A standby needs at least the primary's values of these.
LIMITS = dict(max_connections=100, max_wal_senders=10, max_worker_processes=8, max_locks_per_transaction=64, max_prepared_transactions=0)
# Patroni takes these only from etcd.
SHARED = dict(LIMITS, max_replication_slots=10, wal_level="replica", track_commit_timestamp="off", wal_keep_size="1GB")


def user_settings():
    return {name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in {**json_param("settings"), **json_param("start_settings")}.items()}


def shared_settings():
    settings = user_settings()
    return {name: settings.get(name, default) for name, default in SHARED.items()}


def revision():
    """Tells the nodes that have restarted for a change from those whose turn is still to come."""
    return digest(param("start_settings"))[:12]


def bin_directory(major=None):
    major = (read("data/PG_VERSION") or major or "*").strip()
    installed = sorted(glob.glob(f"/usr/lib/postgresql/{major}/bin/postgres"), key=lambda path: float(path.split("/")[4]))
    directory = param("bin_directory") or os.path.dirname(installed[-1] if installed else f"/usr/lib/postgresql/{major}/bin/postgres")
    found = major_version(directory)
    if major not in ("*", found):
        raise Refusal(f"The data is of PostgreSQL {major}, and {directory} holds version {found}. The module does not upgrade to a new major "
                      "version: make a second cluster, and copy the data with pg_dump or logical replication.")
    if int(found) < 15:
        raise Refusal(f"{directory} holds PostgreSQL {found}, and the module needs 15 or later.")
    return directory


def major_version(directory):
    return re.search(r"\d+", run(directory + "/postgres", "--version"))[0]


def write_settings(directory):
    """Writes what Patroni's postgresql.conf includes, and the files that this names."""
    # While Patroni names no standby, commits wait for any of these. Its own strict mode would admit
    # any client of replication as the second copy, such as pg_receivewal.
    names = ", ".join(f'"{name}"' for name in json_param("members") if name != ME)
    settings = dict(wal_sender_timeout="30s", wal_receiver_timeout="30s", wal_retrieve_retry_interval="1s", archive_mode="on", archive_command="true")
    if json_param("backup"):
        settings.update(archive_timeout="60s")
    settings.update(user_settings(), lc_messages="C", synchronous_standby_names=f"ANY {param('synchronous')} ({names})" if int(param("synchronous")) else "")
    if json_param("backup"):
        settings.update(archive_mode="on", archive_command="sh ../archiver pgbackrest archive-push %p")
    if tls := json_param("tls"):
        write(directory + "/server.pem", tls["certificate"])
        write(directory + "/server.key", param("tls_key"))
        settings.update(ssl="on", ssl_cert_file=directory + "/server.pem", ssl_key_file=directory + "/server.key")
    else:
        remove(directory + "/server.key")
    write(directory + "/settings.conf", "".join("{} = '{}'\n".format(name, re.sub(r"(['\\])", r"\1\1", value)) for name, value in settings.items()))


def write_configuration(cluster):
    write_settings(HOME)
    write_access_rules()
    write_archiver()
    identity = dict(certfile=HOME + "/identity.pem", keyfile=HOME + "/identity.key")
    server, api = host_port(param("address"), param("port")), host_port(param("address"), param("api_port"))
    write("patroni.yml", json.dumps(dict(
        scope=cluster.scope, name=ME, tags=dict(revision=revision()), log=dict(dir=HOME), watchdog=dict(mode="off"),
        restapi=dict(identity, listen=api, connect_address=api, cafile=HOME + "/authority.pem", verify_client="required"),
        ctl=dict(identity, cacert=HOME + "/authority.pem"),
        etcd3=dict(hosts=lasting_etcd_hosts(), protocol="https", cacert=HOME + "/authority.pem", cert=identity["certfile"], key=identity["keyfile"]),
        postgresql=dict(
            listen=server, connect_address=server, data_dir=DATA, config_dir=HOME, bin_dir=bin_directory(cluster.notes.get("major")),
            custom_conf=HOME + "/settings.conf", pgpass=HOME + "/pgpass", use_unix_socket=True, use_unix_socket_repl=True,
            parameters=dict(unix_socket_directories=HOME, ident_file="/dev/null", data_directory=DATA), basebackup=[dict(checkpoint="fast")],
            authentication=dict(superuser=dict(username="postgres", password=superuser_password()),
                                replication=dict(username="replicator", password=param("replication_password")))),
    ), indent=2, ensure_ascii=False))
    copies = int(param("synchronous"))
    cluster.configure(
        ttl=20, loop_wait=2, retry_timeout=8, primary_start_timeout=30, primary_stop_timeout=int(param("stop_wait")), failsafe_mode=True,
        synchronous_mode=copies > 0, synchronous_node_count=max(copies, 1), required_standbys=copies,
        # A synchronous standby has all that was acknowledged, however much else it lacks.
        maximum_lag_on_failover=2 ** 60 if copies else 2 ** 20,
        # Without slots, a dead standby cannot fill the primary's disk.
        postgresql=dict(use_pg_rewind=True, use_slots=False, parameters=shared_settings()))


@contextlib.contextmanager
def private_server(binaries, data, directory, *settings):
    """Runs a server that only this account can reach, with the settings in a directory, and gives a session once it is writable."""
    write(directory + "/private_hba.conf", "local all postgres trust\n")
    options = ["listen_addresses=", "unix_socket_directories=" + directory, "port=5432", "config_file=" + directory + "/settings.conf",
               "hba_file=" + directory + "/private_hba.conf", "ident_file=/dev/null", "huge_pages=off", *settings]
    with open(directory + "/private.log", "w") as log:
        server = subprocess.Popen([binaries + "/postgres", "-D", data, *("--" + option for option in options)], stdout=log, stderr=log)
    try:
        while server.poll() is None and (read(data + "/postmaster.pid") or "").split()[-1:] != ["ready"]:
            time.sleep(0.1)
        if server.poll() is not None:
            raise Refusal(tail(directory + "/private.log"))
        with Session(directory, 5432) as sql:
            yield sql
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


def vet():
    """Starts an empty server with the new values, since only that finds a missing library."""
    vet_passwords()
    binaries, trial = bin_directory(), HOME + "/trial"
    shutil.rmtree(trial, ignore_errors=True)
    os.mkdir(trial)
    try:
        write_settings(trial)
        tried = digest(binaries + read(trial + "/settings.conf") + (read(trial + "/server.pem") or "") + (read(trial + "/server.key") or ""))
        if read("vetted") == tried:
            return
        run(binaries + "/initdb", "--pgdata", trial + "/data", "--username=postgres", "--auth=reject", "--no-sync", "--wal-segsize=1",
            "--encoding=UTF8", "--locale", param("locale"))
        # Settings may name files in the data directory.
        for path in glob.glob(DATA + "/*"):
            if path.endswith((".crt", ".key", ".pem", ".crl")):
                shutil.copy(path, trial + "/data")
        with private_server(binaries, trial + "/data", trial, "archive_mode=off", "fsync=off"):
            write("vetted", tried)
    except TROUBLE as error:
        raise Refusal(f"{error}\nPostgreSQL rejects the new settings, so a server that is up keeps running with the old ones.")
    finally:
        shutil.rmtree(trial)
