if [ "$OUTPUT_FOUND" = none ]; then
	for unit in $PARAM_MASK_UNITS; do systemctl mask "$unit"; done
fi
install_package
