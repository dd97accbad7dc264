// Reads and writes of every form through random views, against an array.
// ranks: 1 3
#include "files.h"

enum { PERIOD = 40, FORMS = 8, MOST = 700000 };

// All ranks draw the same numbers.
static unsigned draw(unsigned n) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return (state >> 33) % n;
}

static int transfer(MPI_File file, int write, int form, int offset, int *data, int count, MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_seek(file, offset, MPI_SEEK_SET);
#define EITHER(before, after, ...) (write ? MPI_File_##before##write##after(file, __VA_ARGS__) : MPI_File_##before##read##after(file, __VA_ARGS__))
  switch (form) {
  case 0: EITHER(, , data, count, type, &status); break;
  case 1: EITHER(, _at, offset, data, count, type, &status); break;
  case 2: EITHER(, _all, data, count, type, &status); break;
  case 3: EITHER(, _at_all, offset, data, count, type, &status); break;
  case 4: EITHER(i, , data, count, type, &request); break;
  case 5: EITHER(i, _at_all, offset, data, count, type, &request); break;
  case 6: EITHER(i, _all, data, count, type, &request); break;
  case 7: EITHER(, _all_begin, data, count, type), EITHER(, _all_end, data, &status); break;
  }
  MPI_Offset position;
  MPI_File_get_position(file, &position);
  CHECK(position == (form < 6 && form % 2 ? offset : offset + count));
  if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
  return elements(&status, MPI_INT);
}

// Each int of a period belongs to one rank or to none. Views start at a rank's first int, so they differ
// in their displacements.
static int owners[PERIOD], header, model[MOST], got[MOST], data[2 * MOST];

static int place(int owner, int i) {
  int own[PERIOD], n = 0;
  for (int j = 0; j < PERIOD; j++)
    if (owners[j] == owner) own[n++] = j;
  return header + i / n * PERIOD + own[i % n];
}

static void set_view(MPI_File file, int with_holes) {
  for (int j = 0; j < PERIOD; j++) owners[j] = j < size ? j : draw(3) ? owners[j - 1] : (int)draw(size + with_holes);
  header = draw(2000);
  int displacements[PERIOD], n = 0;
  for (int j = 0; j < PERIOD; j++)
    if (owners[j] == rank) displacements[n++] = j - rank;
  MPI_Datatype picked, filetype;
  MPI_Type_create_indexed_block(n, 1, displacements, MPI_INT, &picked);
  MPI_Type_create_resized(picked, 0, PERIOD * sizeof(int), &filetype);
  MPI_Type_commit(&filetype);
  MPI_File_set_view(file, (header + rank) * sizeof(int), MPI_INT, filetype, "native", MPI_INFO_NULL);
  MPI_Type_free(&picked);
  MPI_Type_free(&filetype);
}

static void round_of(MPI_File file, int form, int periods) {
  int length = draw(3000), offset = draw(30), step = 1 + draw(2), own = 0;
  for (int i = 0; i < length; i++) model[i] = -i;
  MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
  MPI_File_set_size(file, 0);
  MPI_File_write_at_all(file, 0, model, rank == 0 ? length : 0, MPI_INT, MPI_STATUS_IGNORE);
  set_view(file, draw(2));

  for (int owner = 0; owner < size; owner++) {
    int count = 0, end = draw(8) ? periods * PERIOD - draw(PERIOD) : 0;
    for (int at; (at = place(owner, offset + count)) < header + end; count++) {
      while (length <= at) model[length++] = 0;
      model[at] = count * size + owner + 1;
      if (owner == rank) data[count * step] = model[at], own++;
    }
  }
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, step * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  CHECK(transfer(file, 1, form, offset, data, own, spaced) == own);
  CHECK(contents(got, sizeof got) == length * sizeof(int) && memcmp(got, model, length * sizeof(int)) == 0);

  // The read goes past the end of the file.
  int wanted = own + 100, present = 0;
  for (int i = 0; i < 2 * wanted; i++) data[i] = 7;
  while (present < wanted && place(rank, present) < length) present++;
  CHECK(transfer(file, 0, form, 0, data, wanted, spaced) == present);
  for (int i = 0; i < wanted * step; i++) CHECK(data[i] == (i % step == 0 && i / step < present ? model[place(rank, i / step)] : 7));
  MPI_Type_free(&spaced);

  MPI_Offset end, byte;
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &end);
  MPI_File_get_byte_offset(file, end, &byte);
  CHECK(byte == place(rank, end) * sizeof(int) && place(rank, end) >= length && (end == 0 || place(rank, end - 1) < length));
}

static void check_external32(void) {
  MPI_File file = scratch(NULL, NULL);
  MPI_Datatype every_other;
  MPI_Aint extent;
  MPI_Status status;
  MPI_Type_vector(2, 1, 2, MPI_LONG, &every_other);
  MPI_File_set_view(file, 1, MPI_LONG, committed(every_other), "external32", MPI_INFO_NULL);
  MPI_File_get_type_extent(file, every_other, &extent);
  CHECK(extent == 12);
  long longs[4] = {0x01020304, -2, 5};
  MPI_File_write_all(file, longs, rank == 0 ? 3 : 0, MPI_LONG, &status);
  CHECK(elements(&status, MPI_LONG) == (rank == 0 ? 3 : 0));
  CHECK(contents(got, sizeof got) == 17 && memcmp(got, "\0\1\2\3\4\0\0\0\0\xff\xff\xff\xfe\0\0\0\5", 17) == 0);

  MPI_Datatype pair, etype, filetype;
  long back[4] = {9, 9, 9, 9};
  MPI_Type_contiguous(2, MPI_LONG, &pair);
  MPI_File_read_at(file, 0, back, 2, committed(pair), &status);
  CHECK(elements(&status, pair) == 3 && memcmp(back, longs, 3 * sizeof(long)) == 0 && back[3] == 9);

  char representation[MPI_MAX_DATAREP_STRING];
  MPI_Offset displacement;
  MPI_Aint lb;
  MPI_Type_free(&every_other);
  MPI_File_get_view(file, &displacement, &etype, &filetype, representation);
  MPI_Type_get_extent(filetype, &lb, &extent);
  CHECK(displacement == 1 && etype == MPI_LONG && extent == 3 * sizeof(long) && strcmp(representation, "external32") == 0);
  MPI_Type_free(&filetype);
  MPI_File_close(&file);
}

// A view for reading may have a byte twice.
// A small collective read is gathered only if the hint rules out mapping the file.
static void check_overlap(const char *way) {
  MPI_File writer = scratch(NULL, NULL), reader;
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "romio_ds_write", way);
  MPI_File_write_at_all(writer, 0, "abcdefg", rank == 0 ? 7 : 0, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, info, &reader);
  MPI_Info_free(&info);
  MPI_Datatype twice;
  MPI_Status status;
  MPI_Type_indexed(2, (int[]){3, 1}, (int[]){0, 1}, MPI_CHAR, &twice);
  MPI_File_set_view(reader, 0, MPI_CHAR, committed(twice), "internal", MPI_INFO_NULL);
  for (int together = 0; together < 2; together++) {
    char text[13] = "............";
    (together ? MPI_File_read_at_all : MPI_File_read_at)(reader, 0, text, 12, MPI_CHAR, &status);
    CHECK(elements(&status, MPI_CHAR) == 9 && strcmp(text, "abcbdefeg...") == 0);
  }
  MPI_File_close(&reader);
  MPI_File_close(&writer);
}

int main(void) {
  start_with_directory();
  const char *ways[] = {"automatic", "enable", "disable"};
  for (int way = 0; way < 3; way++) {
    MPI_File file = scratch("romio_ds_write", ways[way]);
    for (int form = 0; form < 2 * FORMS; form++) {
      MPI_File_set_atomicity(file, draw(6) == 0);
      round_of(file, form % FORMS, 1 + draw(form < FORMS ? 5 : 300));
    }
    MPI_File_set_atomicity(file, 0);
    if (way < 2) round_of(file, way ? 0 : 2, 8000); // more than a stripe
    MPI_File_close(&file);
    check_overlap(ways[way]);
  }
  check_external32();
  return finish();
}
