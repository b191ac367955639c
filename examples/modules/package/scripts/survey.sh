version=$(installed_version)
echo "found=${version:-none}" >>"$CONCERTO_OUTPUT"
