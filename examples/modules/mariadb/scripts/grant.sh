grant
