program make_way standby
reseed
