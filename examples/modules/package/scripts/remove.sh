if [ "$OUTPUT_FOUND" != none ]; then
	echo "The host had $PARAM_PACKAGE before, so it stays."
	exit
fi
# apt would take along whatever depends on the package.
if ! dpkg --no-act --remove "$PARAM_PACKAGE"; then
	echo "Other packages need $PARAM_PACKAGE, so it stays."
	exit
fi
apt_get stop remove "$PARAM_PACKAGE"
for unit in $PARAM_MASK_UNITS; do systemctl unmask "$unit"; done
