DEGRADED = 75


def check():
    """Fails only where a restart can help. Patroni mends the rest by itself, or a person has to."""
    if ask_patroni("liveness", timeout=15)[0] != 200:
        raise Refusal("Patroni hangs.")
    try:
        trouble = diagnose()
    except TROUBLE as error:
        trouble = str(error).strip()
    if trouble:
        print(trouble, file=sys.stderr)
        sys.exit(DEGRADED)


def diagnose():
    state, cluster = own_status()["state"], Cluster()
    if state == "start failed" or superseded(cluster):
        sys.exit(f"{tail('server.log', lines=5)}\nThe server does not start, or holds the data from before a restore.")
    if cluster.config.get("pause"):
        return "Patroni is paused, so nothing fails over."
    if state != "running":
        return f"Patroni says that the server is: {state}."
    if cluster.leader not in cluster.members:
        return "The cluster has no primary."
    if cluster.leader != ME:
        if cluster.in_step([ME], bool):
            return None
        if stranded():
            sys.exit("This standby cannot follow the primary from where it is, and needs a fresh copy.")
        return f"This standby lags behind {cluster.leader}, or does not stream from it."
    others = [name for name in {*json_param("members"), *cluster.standbys} if name != ME]
    streaming = cluster.in_step(others, lambda found: len(found) >= cluster.copies, "flush_lsn")
    if len(streaming) < cluster.copies:
        return f"A commit needs {cluster.copies} standby, and {len(streaming)} keep up with this primary."
    with Session() as sql:
        if sql("SELECT 1 FROM pg_stat_archiver WHERE last_failed_time > coalesce(last_archived_time, '-infinity')"
               " AND EXISTS (SELECT FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready')"):
            return f"The log does not reach the archive, and piles up on this disk; see {HOME}/server.log."
    if failure := read("backup.failed"):
        return f"{failure.strip()}\nThe last backup has failed."


def leader_place():
    cluster = Cluster()
    return cluster.leader in cluster.members and "%s %s" % cluster.place(cluster.leader), cluster


def look():
    place = wait("The cluster has no primary.", lambda: leader_place()[0])
    print(f"sighting={store.put(NOTES + '/announced', place)} {place}")


def check_leader():
    # The node's own check reports a cluster that has no primary, or no etcd.
    with contextlib.suppress(*TROUBLE):
        place, cluster = leader_place()
        if place and place != cluster.announced:
            sys.exit(f"Patroni has made {cluster.leader} the primary. The next apply tells those that are connected directly, and moves nothing.")
