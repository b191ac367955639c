/*
Package exchange is the protocol by which assemblies in different Terraform states share ports. They meet in a directory.
No server runs there, and no lock is taken, so a party that is killed leaves nothing that others must break.

# The files

Each file has one writer, which replaces it whole.

	exports+ASSEMBLY                      the state, the address and the data of each export
	lease+ASSEMBLY+EXPORT+GENERATION      one user's lease on one export
	left+ASSEMBLY+EXPORT+GENERATION       that user's note to itself that it is stepping aside

A lease counts by its name alone. One that is cut short, or that a later version wrote, still holds the port.

# Why no port closes under a user

Each side writes first and looks afterwards.

	user                                  exporter
	write the lease                       write "closing"
	enter if the port is then "up"        write "closed" if there is then no lease, and otherwise "up" again

Whichever write comes second, its author sees the other. A port that is "closed" has no user inside, and gets none until
it is published again. A port that is "down" does not serve, but may have users: it has crashed, or `proceed` closed it.

A request is no part of that exclusion. It asks the holders to leave, and new users to wait. So it can expire, by the
clock of the exchange's host, without harm.

# The parts

A [Board] is one look at the directory, with the edits that are to follow. A [Move] is a transition of a stand-in. It
decides its next edit from a board alone, and so can be repeated after a kill. A [Desk] makes the round trips for all the
moves of an apply. [Board.Inform] brings a look into the record, and [Board.Sync] brings the record into the files.
*/
package exchange
