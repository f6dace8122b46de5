// Works out pi by the midpoint rule, with each rank taking a share of the strips.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	const long strips = 10000000;
	int rank, ranks, local_rank;
	MPI_Comm host;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_rank(host, &local_rank);

	double share = 0, pi = 0;
	for (long i = rank; i < strips; i += ranks) {
		double x = (i + 0.5) / strips;
		share += 4 / (1 + x * x) / strips;
	}
	int first_on_host = local_rank == 0, hosts = 0;
	MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	MPI_Reduce(&first_on_host, &hosts, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0) {
		printf("%d ranks on %d hosts: pi is about %f\n", ranks, hosts, pi);
	}
	MPI_Finalize();
	return 0;
}
