// The shared pointer, atomic mode, and calls that overlap in time.
// ranks: 1 3
// flags: --transport shm
// flags: --transport tcp
#include "files.h"

enum { EACH = 20, MANY = 1 << 14 };
static int got[4 * MANY], data[MANY];

static MPI_Offset shared_position(MPI_File file) {
  MPI_Offset position;
  MPI_File_get_position_shared(file, &position);
  return position;
}

static void check_shared_pointer(void) {
  MPI_File file = scratch(NULL, NULL);
  MPI_Status status;
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  int values[EACH], next[8] = {0};
  MPI_Request requests[EACH];
  for (int i = 0; i < EACH; i++) {
    values[i] = i * size + rank;
    requests[i] = MPI_REQUEST_NULL;
    if (i % 2) MPI_File_iwrite_shared(file, &values[i], 1, MPI_INT, &requests[i]);
    else MPI_File_write_shared(file, &values[i], 1, MPI_INT, &status);
  }
  MPI_Waitall(EACH, requests, MPI_STATUSES_IGNORE);
  CHECK(contents(got, sizeof got) == EACH * size * sizeof(int));
  for (int i = 0; i < EACH * size; i++) CHECK(got[i] / size == next[got[i] % size]++);
  CHECK(shared_position(file) == EACH * size);

  int total = size * (size + 1) / 2, before = rank * (rank + 1) / 2;
  MPI_File_write_ordered(file, values, rank + 1, MPI_INT, &status);
  CHECK(contents(got, sizeof got) == (EACH * size + total) * sizeof(int));
  CHECK(memcmp(got + EACH * size + before, values, (rank + 1) * sizeof(int)) == 0);
  MPI_File_seek_shared(file, -total, MPI_SEEK_END);
  MPI_File_read_ordered_begin(file, got, rank + 1 + (rank == size - 1), MPI_INT);
  MPI_File_read_ordered_end(file, got, &status);
  CHECK(elements(&status, MPI_INT) == rank + 1 && memcmp(got, values, (rank + 1) * sizeof(int)) == 0);
  MPI_File_seek_shared(file, -2, MPI_SEEK_CUR);
  CHECK(shared_position(file) == EACH * size + total - 1);
  MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  CHECK(shared_position(file) == 0);

  // Appending starts at the end, and a sequential file's view starts at the pointer.
  MPI_File log;
  MPI_Offset length, displacement;
  MPI_Datatype etype, filetype;
  char representation[MPI_MAX_DATAREP_STRING];
  MPI_File_get_size(file, &length);
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &log);
  MPI_File_write_shared(log, "x", 1, MPI_CHAR, &status);
  MPI_File_set_view(log, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_get_view(log, &displacement, &etype, &filetype, representation);
  CHECK(displacement == length + size);
  MPI_File_close(&log);
  MPI_File_close(&file);
}

static void await_size(MPI_Offset wanted) {
  for (long length = 0; length < wanted; usleep(500)) {
    FILE *file = fopen(path, "r");
    fseek(file, 0, SEEK_END);
    length = ftell(file);
    fclose(file);
  }
}

// Rank 0 makes no MPI call until the file shows that the work is done.
static void check_progress(void) {
  MPI_File file = scratch(NULL, NULL);
  if (rank == size - 1) MPI_File_write_shared(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE);
  await_size(2);

  // Later immediate collectives overwrite earlier ones.
  MPI_Datatype column;
  MPI_Request requests[4];
  static int rounds[4][MANY];
  MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &column);
  MPI_File_set_view(file, rank * sizeof(int), MPI_INT, committed(column), "native", MPI_INFO_NULL);
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < MANY; i++) rounds[round][i] = round + i * size + rank;
    MPI_File_iwrite_at_all(file, 0, rounds[round], MANY - 3 + round, MPI_INT, &requests[round]);
  }
  await_size(MANY * size * sizeof(int));
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  CHECK(contents(got, sizeof got) == MANY * size * sizeof(int));
  for (int i = 0; i < MANY * size; i++) CHECK(got[i] == 3 + i);

  // An independent call does not wait for a collective that the others have yet to start.
  if (rank == 0) {
    MPI_File_iread_at_all(file, 0, got, 2, MPI_INT, &requests[0]);
    MPI_File_iread_at(file, 0, data, MANY, MPI_INT, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) MPI_File_iread_at_all(file, 0, got, 2, MPI_INT, &requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

// All ranks write the same places, and a read must see one write whole.
static void check_atomic_mode(void) {
  MPI_File file = scratch(NULL, NULL);
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &spaced);
  MPI_File_set_view(file, 0, MPI_INT, committed(spaced), "native", MPI_INFO_NULL);
  MPI_File_set_atomicity(file, 1);
  for (int round = 0; round < 30; round++) {
    for (int i = 0; i < MANY; i++) data[i] = round * size + rank;
    (round % 8 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, MANY, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, got, MANY, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++) CHECK(got[i] == got[0]);
  }
  MPI_File_close(&file);
}

int main(void) {
  start_with_directory();
  check_shared_pointer();
  check_progress();
  check_atomic_mode();
  return finish();
}
