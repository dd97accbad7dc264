! Compiled once for each of the three Fortran bindings, with BINDING set to 1, 2 or 3.
#if BINDING == 3
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define SOURCE(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define SOURCE(status) status(MPI_SOURCE)
#endif
#define CHECK(condition) if (.not. (condition)) error stop __LINE__

module callbacks
#if BINDING == 1
  include "mpif.h"
#elif BINDING == 2
  use mpi
#else
  use mpi_f08
#endif
  integer :: handled = 0, deleted = 0
contains
#if BINDING == 3
  subroutine larger(in_address, inout_address, n, datatype)
    use iso_c_binding
    type(c_ptr), value :: in_address, inout_address
    integer :: n
    integer, pointer :: in(:), inout(:)
#else
  subroutine larger(in, inout, n, datatype)
    integer :: n, in(n), inout(n)
#endif
    HANDLE(MPI_Datatype) :: datatype
#if BINDING == 3
    call c_f_pointer(in_address, in, [n])
    call c_f_pointer(inout_address, inout, [n])
#endif
    CHECK(datatype == MPI_INTEGER)
    inout = max(in, inout)
  end subroutine

  subroutine handler(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_WORLD) handled = code
  end subroutine

  subroutine forget(comm, key, value, state, err)
    HANDLE(MPI_Comm) :: comm
    integer :: key, err
    integer(MPI_ADDRESS_KIND) :: value, state
    if (state == 5) deleted = deleted + int(value - 2_8**40)
    err = MPI_SUCCESS
  end subroutine
end module

program bindings
  use callbacks
  implicit none
  integer :: rank, ranks, err, i, key, length, before, class, values(2), provided
  integer, volatile :: token
  integer(MPI_ADDRESS_KIND) :: value, places(2)
  double precision :: x(2)
  logical :: flag
  character(20) :: text
  HANDLE(MPI_Comm) :: copy, grid
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Info) :: info
  HANDLE(MPI_Errhandler) :: errhandler
  HANDLE(MPI_Datatype) :: pair
  STATUS(status)

  call MPI_Initialized(flag, err)
  CHECK(.not. flag)
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, err)
  CHECK(err == MPI_SUCCESS .and. provided == MPI_THREAD_FUNNELED .and. MPI_Wtime() > 0)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, err)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, err)
  x = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, x, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, err)
  CHECK(all(x == ranks * (ranks + 1) / 2))

  before = mod(rank + ranks - 1, ranks)
  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(token, 1, MPI_INTEGER, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, requests(2), err)
  call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 3, MPI_COMM_WORLD, err)
  call MPI_Waitany(2, requests, i, status, err)
  call MPI_Get_count(status, MPI_INTEGER, length, err)
  CHECK(token == before .and. SOURCE(status) == before .and. length == 1 .and. requests(2) == MPI_REQUEST_NULL)
  CHECK(i == 2 .or. BINDING == 3) ! Some releases of mpi_f08 count from 0.
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, err)

  call MPI_Op_create(larger, .true., op, err)
  call MPI_Allreduce([rank, -rank], values, 2, MPI_INTEGER, op, MPI_COMM_WORLD, err)
  CHECK(all(values == [ranks - 1, 0]))

  token = rank
  call MPI_Get_address(token, places(1), err)
  call MPI_Get_address(x, places(2), err)
  call MPI_Type_create_struct(2, [1, 2], places, [MPI_INTEGER, MPI_DOUBLE_PRECISION], pair, err)
  call MPI_Type_commit(pair, err)
  call MPI_Bcast(MPI_BOTTOM, 1, pair, ranks - 1, MPI_COMM_WORLD, err)
  call MPI_Type_free(pair, err)
  CHECK(token == ranks - 1 .and. pair == MPI_DATATYPE_NULL)

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, err)
  CHECK(flag .and. value == huge(1))
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, forget, key, 5_MPI_ADDRESS_KIND, err)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_8**40 + 7, err)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, err)
  call MPI_Comm_get_attr(copy, key, value, flag, err)
  CHECK(flag .and. value == 2_8**40 + 7)
  call MPI_Comm_set_name(copy, "two words  ", err)
  call MPI_Comm_free(copy, err)
  CHECK(deleted == 7)

  call MPI_Info_create(info, err)
  call MPI_Info_set(info, " key ", "a value   ", err)
  text = repeat("?", 20)
  call MPI_Info_get(info, "key", 20, text, flag, err)
  CHECK(flag .and. text == "a value")

  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .false., grid, err)
  call MPI_Cart_shift(grid, 0, 1, values(1), values(2), err)
  CHECK(values(1) == merge(MPI_PROC_NULL, rank - 1, rank == 0))

  call MPI_Comm_create_errhandler(handler, errhandler, err)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, errhandler, err)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, i)
  call MPI_Error_class(i, class, err)
  CHECK(class == MPI_ERR_RANK .and. handled == i)

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, err)
  if (command_argument_count() > 0) call MPI_Bcast(token, 1, MPI_INTEGER, rank, MPI_COMM_WORLD, err) ! The ranks disagree.
  call MPI_Finalize(err)
end program
