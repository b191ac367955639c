@contextlib.contextmanager
def clients_held(cluster):
    """A pooler holds its clients back while it sees this session on the primary, and closes its connections."""
    with cluster.session(cluster.leader, application_name="concerto hold") as sql:
        def clients():
            return sql("SELECT 1 FROM pg_stat_activity WHERE backend_type = 'client backend' AND usename NOT IN ('postgres', 'replicator')")

        if not clients():
            time.sleep(2)
        with contextlib.suppress(Refusal):
            wait("", lambda: not clients(), seconds=5)
        yield


def proven_standbys(cluster, wanted, enough):
    """Like in_step, but with a new commit, so that a standby that hangs shows on an idle database too."""
    with cluster.session(cluster.leader) as sql:
        sql("SELECT pg_logical_emit_message(true, 'concerto', 'probe')")
    return cluster.in_step(wanted, enough)


def switch_over(cluster, successor):
    """Nothing is demoted unless the successor is in step."""
    if successor not in cluster.members or not proven_standbys(cluster, [successor], bool):
        raise Refusal(f"The switchover is refused, because {successor} is down or behind. {cluster.leader} stays the primary.")
    count = cluster.copies
    try:
        # Patroni hands over only to a synchronous standby. Each further one that it names is the most advanced of the rest.
        while cluster.copies and successor not in (named := wait("Patroni names no synchronous standby.", lambda: named_standbys(count))):
            count = len(named) + 1
            cluster.configure(synchronous_node_count=count)
        with cluster.session(cluster.leader) as sql:
            sql("CHECKPOINT")
        with clients_held(cluster):
            cluster.tell(cluster.leader, "switchover", dict(leader=cluster.leader, candidate=successor))
    finally:
        wait("etcd does not answer.", lambda: cluster.configure(synchronous_node_count=max(cluster.copies, 1)) or True)
    former, cluster = cluster.leader, led_cluster()
    if cluster.leader != successor:
        raise Refusal(f"Patroni has made {cluster.leader} the primary, and not {successor}.")
    print(f"{successor} has taken over from {former}.")
    wait(f"{former} does not follow the new primary.", lambda: cluster.in_step([former], bool))
    return cluster


def named_standbys(count):
    cluster = Cluster()
    return len(cluster.synchronous) >= count and cluster.synchronous


def request(cluster):
    """The node that a new value of `primary` names, until it has led."""
    return cluster.notes.get("asked") if cluster.notes.get("asked") != cluster.notes.get("granted") else None


def steer():
    wait("etcd does not answer.", lambda: note(asked=param("primary")))
    staying = os.environ["USE_SEATS_NODE"].split("\n")
    promoted = name_an_heir(staying)
    leader = led_cluster().leader
    if leader not in staying and ME in staying:
        make_way("leave", leader, staying)
    grant_request(promoted)


def take_over():
    """If all nodes are new, none of them steers. So the last to start takes the lead from the former ones, before users hear of the change."""
    cluster, members = led_cluster(), json_param("members")
    if cluster.leader not in members and {*members} <= {*cluster.members}:
        note(asked=param("primary"))
        # A refusal is no fault of this start, and the primary's own stop asks again.
        with contextlib.suppress(Refusal):
            make_way("leave", cluster.leader, members)


def grant_request(promoted):
    """The primary's turn is the last, so the switchover comes when the standbys have restarted for the same edit."""
    cluster = led_cluster()
    successor = request(cluster)
    if cluster.leader != ME and not promoted or not successor:
        return
    if successor != cluster.leader:
        switch_over(cluster, successor)
    # A primary that is named anew and has yet to restart takes the lead back afterwards.
    if successor != cluster.leader or all_restarted(cluster):
        note(granted=successor)


def name_an_heir(staying):
    """Patroni elects nobody if the primary has died while no standby was synchronous. Every commit is on a second server,
    so if all the others answer, the most advanced of them has them all. A person must have given up on the primary, or named another."""
    # The lock of a primary that has just died has to run out first.
    with contextlib.suppress(Refusal):
        wait("", lambda: (cluster := Cluster()).leader not in cluster.members or https("GET", cluster.members[cluster.leader]["api_url"]))
    cluster = Cluster()
    wanted = request(cluster) or cluster.last_leader not in staying
    if cluster.leader or not cluster.copies or not wanted or {cluster.last_leader, *cluster.synchronous} & {*cluster.members}:
        return False
    progress = {}
    for name, member in cluster.members.items():
        status = json.loads(https("GET", member["api_url"])[1])
        if status["state"] == "running" and status["role"] == "replica":
            progress[name] = status["timeline"], max(status["xlog"]["received_location"], status["xlog"]["replayed_location"])
    silent = sorted({*json_param("members"), cluster.last_leader, *cluster.synchronous} - {*progress})
    if len(silent) > 1:
        raise Refusal(f"No node is promoted, because acknowledged rows may exist only on these, which are down: {', '.join(silent)}.")
    store.update(cluster.prefix + "/sync", lambda sync: sync.update(sync_standby=max(progress, key=progress.get)) if sync["leader"] == cluster.last_leader else None)
    return True


def all_restarted(cluster):
    return all(member.get("tags", {}).get("revision") == revision() for member in cluster.members.values())


def make_way(purpose, going=ME, staying=None):
    """Refuses a stop after which commits would wait, and hands the lead over before it. Another node may do that for the one that is going."""
    if purpose != "standby" and json_param("members") == [going] and not {*Cluster().members} - {going}:
        return
    cluster = led_cluster()
    if purpose == "standby" and cluster.leader == going:
        raise Refusal(f"{going} is the primary.")
    others = [name for name in cluster.standbys if name != going and name in (staying or [name])]
    needed = cluster.copies + (cluster.leader == going)
    # A cluster that is no larger than a commit needs could never restart otherwise.
    if purpose != "leave":
        needed = min(needed, len(json_param("members")) - 1 - (cluster.leader != going))
    ready = proven_standbys(cluster, others, lambda found: len(found) >= needed)
    # A standby that has no commit to give takes none away.
    if len(ready) < needed and (cluster.leader == going or purpose == "leave" or cluster.in_step([going], bool, "flush_lsn")):
        raise Refusal(f"{going} is not stopped: that takes {needed} other standby in step with the primary, and there are {len(ready)}. "
                      f"Down or behind: {', '.join(sorted(set(json_param('members')) - {going, cluster.leader, *ready})) or 'none'}.")
    if cluster.leader == going and ready:
        asked = request(cluster)
        preferred = [name for name in (cluster.notes.get("asked"), *cluster.synchronous) if name in ready]
        successor = asked if asked and asked != going else (preferred + ready)[0]
        switch_over(cluster, successor)
        if successor == asked:
            note(granted=asked)


def reclaim():
    """Grants a request for this node that had to wait for its restart, or for a restore."""
    cluster = Cluster()
    if request(cluster) == ME == param("first_primary"):
        if cluster.leader != ME:
            switch_over(cluster, ME)
        note(granted=ME)


def outdated(cluster, name):
    with cluster.session(name) as sql:
        wanted = shared_settings()
        pending = [*user_settings(), *(["archive_mode"] if json_param("backup") else [])]
        return any(sql("SELECT current_setting(%s)", limit) != [str(int(wanted[limit]))] for limit in LIMITS) or \
            sql("SELECT 1 FROM pg_settings WHERE pending_restart AND name = ANY(%s)", pending)


def restart_primary(cluster):
    with clients_held(cluster):
        cluster.tell(cluster.leader, "restart", {})
    led_cluster()


def restart_outdated(cluster):
    """A standby cannot lower a limit before its primary has. So after the last turn, the primary restarts in place, and then each standby."""
    if outdated(cluster, cluster.leader):
        restart_primary(cluster)
    for name in cluster.standbys:
        with contextlib.suppress(psycopg2.OperationalError):
            if cluster.members[name].get("state") == "running" and outdated(cluster, name) and proven_standbys(cluster, [name], bool):
                cluster.tell(name, "restart", {})
                wait(f"{name} does not follow the primary.", lambda: cluster.in_step([name], bool))
