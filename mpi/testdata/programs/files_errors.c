// Opening, sizes, hints, and what is refused.
// ranks: 1 3
#include "files.h"
#include <sys/mman.h>
#include <sys/stat.h>

static int handled;
static void count_error(MPI_File *file, int *code, ...) { handled++; }

static int open_with(const char *name, int amode, MPI_File *file) { return MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, file); }

static int says(int code, const char *words) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, text, &length);
  return strstr(text, words) != NULL;
}

static MPI_Offset size_of(MPI_File file) {
  MPI_Offset bytes;
  MPI_File_get_size(file, &bytes);
  return bytes;
}

static void check_opening(void) {
  MPI_File file;
  int code = open_with(path, MPI_MODE_RDONLY, &file);
  CHECK(class_of(code) == MPI_ERR_NO_SUCH_FILE && says(code, "no such file") && file == MPI_FILE_NULL && handled == 1);
  REFUSED(open_with(directory, MPI_MODE_RDONLY, &file), MPI_ERR_BAD_FILE);
  REFUSED(open_with(path, MPI_MODE_CREATE, &file), MPI_ERR_AMODE);
  REFUSED(open_with(path, MPI_MODE_CREATE | MPI_MODE_RDONLY, &file), MPI_ERR_AMODE);
  REFUSED(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
  if (size > 1) REFUSED(open_with(path, MPI_MODE_CREATE | (rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY), &file), MPI_ERR_NOT_SAME);

  char prefixed[400];
  struct stat facts;
  MPI_Info info;
  snprintf(prefixed, sizeof prefixed, "ufs:%s", path);
  MPI_Info_create(&info);
  MPI_Info_set(info, "file_perm", "0600");
  MPI_Info_set(info, "romio_cb_write", "disable");
  CHECK(MPI_File_open(MPI_COMM_WORLD, prefixed, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, info, &file) == MPI_SUCCESS);
  CHECK(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0600);
  MPI_Info_free(&info);
  char value[20];
  int found, before = handled;
  MPI_File_get_info(file, &info);
  MPI_Info_get(info, "romio_cb_write", sizeof value - 1, value, &found);
  CHECK(found && strcmp(value, "disable") == 0);
  REFUSED(MPI_File_read(file, value, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  CHECK(handled == before + 1); // the file has inherited the handler
  MPI_File_close(&file);

  REFUSED(open_with(path, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR, &file), MPI_ERR_FILE_EXISTS);
  if (size > 1) REFUSED(open_with(rank == size - 1 ? "" : path, MPI_MODE_RDONLY, &file), MPI_ERR_NO_SUCH_FILE);
  CHECK(chdir(directory) == 0 && open_with("data", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, &file) == MPI_SUCCESS && chdir("/") == 0);
  REFUSED(MPI_File_write(file, value, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
  REFUSED(MPI_File_set_size(file, 1), MPI_ERR_READ_ONLY);
  MPI_File_close(&file);
  CHECK(file == MPI_FILE_NULL && access(path, F_OK) != 0);
  REFUSED(MPI_File_sync(file), MPI_ERR_FILE);
}

static void check_arguments(void) {
  MPI_File file = scratch(NULL, NULL);
  int data[4] = {0};
  CHECK(MPI_File_preallocate(file, 100) == MPI_SUCCESS && size_of(file) == 100);
  CHECK(MPI_File_preallocate(file, 10) == MPI_SUCCESS && size_of(file) == 100);
  CHECK(MPI_File_set_size(file, 7) == MPI_SUCCESS && size_of(file) == 7 && MPI_File_sync(file) == MPI_SUCCESS);
  REFUSED(MPI_File_set_size(file, -1), MPI_ERR_ARG);
  if (size > 1) REFUSED(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
  REFUSED(MPI_File_seek(file, -8, MPI_SEEK_END), MPI_ERR_ARG);
  REFUSED(MPI_File_seek_shared(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
  REFUSED(MPI_File_read_at(file, -1, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  REFUSED(MPI_File_read_all_end(file, data, MPI_STATUS_IGNORE), MPI_ERR_IO);
  REFUSED(MPI_File_write(file, mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_BUFFER);

  MPI_Datatype backwards, squeezed;
  MPI_Type_indexed(2, (int[]){1, 1}, (int[]){2, 0}, MPI_INT, &backwards);
  MPI_Type_create_resized(MPI_INT, 0, 2, &squeezed);
  REFUSED(MPI_File_set_view(file, 0, MPI_INT, rank == size - 1 ? committed(backwards) : MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_IO);
  REFUSED(MPI_File_set_view(file, 0, MPI_INT, MPI_CHAR, "native", MPI_INFO_NULL), MPI_ERR_ARG);
  REFUSED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ascii", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK(MPI_File_set_view(file, 0, MPI_INT, committed(squeezed), "native", MPI_INFO_NULL) == MPI_SUCCESS);
  REFUSED(MPI_File_write_all(file, data, rank == 0 ? 2 : 0, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
  REFUSED(MPI_File_write(file, data, 3, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_IO);
  REFUSED(MPI_File_read_at(file, 1ll << 62, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);

  // Offsets are not limited to 32 bits.
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_write_at_all(file, (1ll << 31) + rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, (1ll << 31) + size - 1, data, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(data[0] == size - 1 && size_of(file) == (1ll << 33) + 4 * size);
  MPI_File_close(&file);
}

static void check_full_disk(void) {
  MPI_File file;
  MPI_Request request;
  CHECK(open_with("/dev/full", MPI_MODE_WRONLY, &file) == MPI_SUCCESS);
  int code = MPI_File_write_all(file, "x", rank == size - 1, MPI_CHAR, MPI_STATUS_IGNORE);
  CHECK(class_of(code) == MPI_ERR_NO_SPACE && says(code, "no space left"));
  CHECK(MPI_File_iwrite(file, "x", 1, MPI_CHAR, &request) == MPI_SUCCESS);
  REFUSED(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
  CHECK(MPI_File_close(&file) == MPI_SUCCESS);
}

int main(void) {
  start_with_directory();
  MPI_Errhandler counter;
  MPI_File_create_errhandler(count_error, &counter);
  MPI_File_set_errhandler(MPI_FILE_NULL, counter);
  check_opening();
  check_arguments();
  check_full_disk();
  return finish();
}
