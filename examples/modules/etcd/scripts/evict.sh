others=$(printf '%s\n' "$client_url" "$others")
# A newcomer that never ran has no name in etcd's list. Nobody joins during an eviction, so it is safe to drop.
patiently "The cluster does not let $GROUP_LEAVER go." expel 'name == leaver || name == "" && learner'
