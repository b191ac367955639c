# A member on a lost host cannot leave by itself.
prune() { ask "$client_url" && expel gone; }

# If all the others are lost and removed, no quorum is left to say so.
if [ "$GROUP" = "$CONCERTO_INSTANCE" ] && ! serves "$client_url" && ! serves "$client_url"; then
	stop_etcd
	launch --force-new-cluster
fi
patiently "etcd has no quorum, so it cannot drop its former members." prune
