# Keeps about 2 MB more each second.
$| = 1;
printf qq({"version": "%vd"}\n), $^V;
my @kept;
while (1) {
	push @kept, "x" x 1000 for 1 .. 40;
	select undef, undef, undef, 0.02;
}
