# No data directory is ever deleted. A new one is made aside, so that an interrupted attempt does not pass for a database.
def has_data():
    return read("data/PG_VERSION") is not None


def superseded(cluster):
    """Whether a restore has come since this node's data was made. The mark lies in the data, so copies get it too."""
    return has_data() and (read("data/concerto.scope") or param("cluster")) != cluster.scope


def outrun(cluster):
    """Whether this node has made data on which no server ever ran, and another has founded the cluster since."""
    if not has_data() or os.path.exists("data/postmaster.opts") or not os.path.exists("data/global/pg_control"):
        return False
    with open("data/global/pg_control", "rb") as control:
        return str(int.from_bytes(control.read(8), sys.byteorder)) != cluster.system_id


def set_aside():
    if os.path.exists(DATA):
        kept = time.strftime("data.replaced-%Y%m%dT%H%M%SZ", time.gmtime())
        os.rename(DATA, kept)
        print(f"The former data is kept in {HOME}/{kept}.")


def create():
    shutil.rmtree("creating", ignore_errors=True)
    run(bin_directory() + "/initdb", "--pgdata=creating", "--username=postgres", "--auth=reject", "--encoding=UTF8",
        "--locale", param("locale"), "--data-checksums")
    os.rename("creating", DATA)


def archive_the_latest():
    """Brings the archive up to now if a primary is there. Recovery stops only at a commit that is later than its target, so this makes one."""
    cluster = Cluster()
    with contextlib.suppress(*TROUBLE, KeyError), cluster.session(cluster.leader) as sql:
        sql("SELECT pg_logical_emit_message(true, 'concerto', 'restore')")
        run_archiver(sql, "pgbackrest check")


def recover(target):
    """Builds the directory `restored` beside a server that goes on serving."""
    import dateutil.parser

    work = HOME + "/restoring"
    for directory in (work, "restored"):
        shutil.rmtree(directory, ignore_errors=True)
    os.mkdir(work)
    try:
        write(work + "/pgbackrest.conf", repository_configuration())
        goal = ["--type=time", "--target-action=promote", "--target=" + dateutil.parser.parse(target).strftime("%Y-%m-%d %H:%M:%S.%f%z")] if target else []
        words = ["pgbackrest", f"--config={work}/pgbackrest.conf", "--stanza=" + stanza(), f"--pg1-path={work}/data", f"--lock-path={work}"]
        run(*words, f"--spool-path={work}", *goal, "restore")
        # The command that pgBackRest writes itself repeats the spool path, which archive-get rejects.
        fetch = "restore_command=" + shlex.join(words).replace("%", "%%") + " --no-archive-async archive-get %f %p"
        write_settings(work)
        # The new timeline's history must wait in the queue, and reach the archive only if this data goes into service.
        with private_server(bin_directory(read(work + "/data/PG_VERSION")), work + "/data", work, fetch,
                            "hot_standby=off", "archive_command=", "synchronous_standby_names=") as sql:
            wait("The restored server does not become writable.", sql.writable)
            for name in sql("SELECT name FROM pg_file_settings WHERE name ~ '^(recovery_|restore_command)' AND sourcefile ~ 'auto.conf$'"):
                sql(f"ALTER SYSTEM RESET {name}")
            grant(sql)
        remove(work + "/data/patroni.dynamic.json")
        os.replace(work + "/pgbackrest.conf", "pgbackrest.conf")
        os.rename(work + "/data", "restored")
    except (*TROUBLE, ValueError) as error:
        raise Refusal(f"{error}\nThe restore has failed, and has changed nothing. The time must lie after the end of a backup, and before the last commit in the archive.")
    finally:
        shutil.rmtree(work)


def restore():
    request, cluster = json_param("restore"), wait("etcd does not answer.", Cluster)
    done = cluster.notes.get("restores", [])
    if str(request["id"]) not in done:
        archive_the_latest()
        recover(request.get("time"))
        scope = f"{param('cluster')}-restored-{os.urandom(4).hex()}"
        write("restored/concerto.scope", scope)
        wait("etcd does not answer.", lambda: note(scope=scope, founder=ME, former=cluster.scope, restores=done + [str(request["id"])]))


def prepare():
    """Gives the node its data, or leaves it empty for Patroni to fill. It lets Patroni start only where that cannot lead from the wrong data."""
    cluster = wait("etcd does not answer.", Cluster)
    first = ME == param("first_primary")
    if not cluster.founded and not has_data() and first and os.environ.get("GROUP_FOUNDING") == "true":
        if json_param("restore"):
            with founding():
                restore()
            cluster = Cluster()
        else:
            create()
    if "former" in cluster.notes:
        # A Patroni stops its server and exits when it finds the id of another database here.
        store.put(f"/service/{cluster.notes['former']}/initialize", "1" * 19)
    if superseded(cluster):
        set_aside()
    if not has_data() and read("restored/concerto.scope") == cluster.scope:
        os.rename("restored", DATA)

    if not cluster.founded and has_data() and cluster.notes.get("founder", param("first_primary")) == ME:
        if os.path.exists("data/standby.signal"):
            raise Refusal(f"{ME} holds the data of a standby, which may lack acknowledged rows. Patroni must begin with the primary.")
        note(major=read("data/PG_VERSION").strip(), asked=param("first_primary"), granted=ME)
        if int(param("synchronous")):
            store.update(cluster.prefix + "/sync", lambda sync: sync.update(leader=ME, sync_standby=None))
    else:
        cluster = await_source()
        if outrun(cluster):
            set_aside()
            cluster = await_source()
    write_configuration(cluster)


@contextlib.contextmanager
def founding():
    """Lets the other nodes see that this one is still at work, as over a long restore."""
    def beat():
        while not over.wait(PATIENCE / 4):
            with contextlib.suppress(*TROUBLE):
                Store().put(NOTES + "/heartbeat", str(time.time()))

    over = threading.Event()
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def await_source():
    def attempt():
        cluster = Cluster()
        if has_data():
            return cluster.founded and cluster
        if cluster.leader in cluster.members:
            with cluster.session(cluster.leader) as sql:
                grant(sql)
            return cluster

    while True:
        heartbeat = store.under(NOTES).get("heartbeat")
        try:
            return wait("No node leads this cluster, and this one may not found it. Bring back a node that has the data, or give `restore`.", attempt)
        except Refusal:
            if heartbeat == store.under(NOTES).get("heartbeat"):
                raise


def adoptable():
    """Whether the server is a primary from before Patroni, which can stay up while Patroni takes it over."""
    if wait("etcd does not answer.", Cluster).founded:
        return False
    with contextlib.suppress(psycopg2.Error), Session() as sql:
        return sql.writable()


def stranded(start=0):
    """The primary has dropped the log that this standby needs, or their histories have parted where pg_rewind cannot see it."""
    return re.search("has already been removed|is behind recovery timeline|forked off current", tail("server.log", start, lines=10))


def footprint():
    """Changes while a server that takes no queries yet is copied, rewound or recovered."""
    files = [os.path.join(directory, name) for directory, _, names in os.walk(DATA + "/base") for name in names]
    return max(map(os.path.getmtime, files), default=0)


def settle(patroni, logged):
    """Waits while the server makes progress. One that runs but cannot stream is left to its check."""
    deadline, position, status = time.monotonic() + PATIENCE, None, {}
    while os.path.exists(f"/proc/{patroni}/cwd") and time.monotonic() < deadline:
        time.sleep(0.3)
        with contextlib.suppress(*TROUBLE):
            status = own_status()
            now = status.get("xlog", {}).get("replayed_location") or footprint()
            if now != position:
                deadline, position = time.monotonic() + PATIENCE, now
            cluster = Cluster()
            if cluster.leader == ME:
                with Session() as sql:
                    if sql.writable():
                        return grant(sql)
            elif status["state"] == "running" and cluster.leader in cluster.members and cluster.in_step([ME], bool):
                return
            elif stranded(int(logged)):
                print("This server cannot follow the primary from where it is, so it gets a fresh copy.")
                sys.exit(3)
    if status.get("state") != "running":
        raise Refusal(f"{tail('patroni.log', lines=6)}\n{tail('server.log', int(logged))}\nThe server does not start; see the logs in {HOME}.")
