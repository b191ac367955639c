def configure():
    cluster = led_cluster()
    connect_repository(cluster)
    with cluster.session(cluster.leader) as sql:
        grant(sql)
    write_configuration(cluster)
    with Session() as sql:
        sql("SELECT pg_reload_conf()")
    cluster.tell(ME, "reload", {})
    if json_param("backup") and cluster.leader == ME:
        # A primary that Patroni has adopted runs without an archive until it restarts.
        with Session() as sql:
            if sql("SHOW archive_mode") == ["off"]:
                restart_primary(cluster)
    open_repository(led_cluster())


def finish():
    """Does what concerns the whole cluster. Without a primary, that is left to the next node."""
    if Cluster().leader:
        cluster = led_cluster()
        with cluster.session(cluster.leader) as sql:
            grant(sql)
        connect_repository(cluster)
        if all_restarted(cluster):
            reclaim()
            restart_outdated(led_cluster())
        take_over()
        open_repository(led_cluster())


def expect_other_leader():
    if led_cluster().leader == ME:
        raise Refusal(f"{ME} is the primary, so it keeps its data.")


# Those that are questions answer by their exit code.
QUESTIONS = dict(adoptable=adoptable, superseded=lambda: superseded(Cluster()))
COMMANDS = (vet, prepare, settle, finish, configure, steer, make_way, backup, restore, expect_other_leader, set_aside, check, look, check_leader)
NO = 4

try:
    if sys.argv[1] in QUESTIONS:
        sys.exit(0 if QUESTIONS[sys.argv[1]]() else NO)
    {command.__name__: command for command in COMMANDS}[sys.argv[1]](*sys.argv[2:])
except TROUBLE as error:
    sys.exit(str(error).strip())
