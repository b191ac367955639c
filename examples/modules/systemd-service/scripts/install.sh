make_home
install_packages ${PARAM_PACKAGES:-}
[ -z "${PARAM_ACCOUNT:-}" ] || make_account "$PARAM_ACCOUNT"
[ -z "${PARAM_RELEASE:-}" ] || add_release "$PARAM_RELEASE"
