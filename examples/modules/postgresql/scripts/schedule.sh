timer=/etc/systemd/system/${unit%.service}-backup

vet_schedule() {
	case $PARAM_SCHEDULE in '' | default) return 0 ;; esac
	supervised || fail "A schedule for backups needs root on a host with systemd."
	systemd-analyze calendar "$PARAM_SCHEDULE" >/dev/null || fail "The schedule is not a calendar expression of systemd, such as daily."
}

unschedule_backups() {
	supervised && [ -e "$timer.timer" ] || return 0
	systemctl --quiet disable --now "${timer##*/}.timer"
	rm -f "$timer.timer" "$timer.service"
	systemctl daemon-reload
}

# Every node has the timer, and the one that leads at that time takes the backup.
schedule_backups() {
	unschedule_backups
	[ -n "$PARAM_SCHEDULE" ] && supervised || return 0
	install -m 644 /dev/stdin "$timer.service" <<-END
		[Unit]
		Description=Backup by $CONCERTO_INSTANCE of the assembly $CONCERTO_ASSEMBLY

		[Service]
		Type=oneshot
		User=$owner
		ExecStart=:/bin/sh "$(printf %s "$home" | sed 's/[\\"]/\\&/g; s/%/%%/g')/archiver" scheduled
	END
	install -m 644 /dev/stdin "$timer.timer" <<-END
		[Timer]
		OnCalendar=$(printf %s "$PARAM_SCHEDULE" | sed 's/^default$/daily/')
		AccuracySec=1s

		[Install]
		WantedBy=timers.target
	END
	systemctl --quiet enable --now "${timer##*/}.timer"
}
