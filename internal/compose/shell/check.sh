# A container that has just been started, as at a boot, gets a moment. If its own health check still allows for more, a restart would not help.
for patience in 8 7 6 5 4 3 2 1 0; do
	look
	case $verdict in
	well | none) exit 0 ;;
	young | starting) [ $patience = 0 ] || sleep 1 ;;
	*) break ;;
	esac
done
describe
[ "$verdict" != starting ] || exit 75
exit 1
