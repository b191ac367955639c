unit=$CONCERTO_INSTANCE.service
unit_file=$PARAM_UNIT_DIRECTORY/$unit
environment_file=$PARAM_UNIT_DIRECTORY/$CONCERTO_INSTANCE.env
mark="# Written by the assembly $CONCERTO_ASSEMBLY."
