if [ "$OUTPUT_FOUND" = none ]; then
	for unit in $PARAM_MASK_UNITS; do systemctl mask "$unit"; done
	install_package start
else
	install_package nothing
fi
