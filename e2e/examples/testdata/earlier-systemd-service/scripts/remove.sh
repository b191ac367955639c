rm -f "$unit_file" "$environment_file"
systemctl daemon-reload
