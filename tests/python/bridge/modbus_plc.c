// A Modbus device on libmodbus, whose values a test sets and sees.
//
//   modbus_plc tcp PORT | modbus_plc rtu FILE_DESCRIPTOR
//
// A line "TABLE:ADDRESS VALUE" on standard input sets a value, and an empty line is echoed. Each
// value that a client writes is printed in the same form.

#include <errno.h>
#include <modbus/modbus.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { kSize = 32, kMostEnds = 16 };

static void Obey(modbus_mapping_t* map) {
  char line[64], table[16];
  unsigned address, value;
  while (fgets(line, sizeof line, stdin)) {
    if (sscanf(line, "%15[a-z]:%u %u", table, &address, &value) != 3) {
      puts("");
      return;
    }
    if (!strcmp(table, "holding")) map->tab_registers[address] = value;
    if (!strcmp(table, "input")) map->tab_input_registers[address] = value;
    if (!strcmp(table, "coil")) map->tab_bits[address] = value;
    if (!strcmp(table, "discrete")) map->tab_input_bits[address] = value;
  }
  exit(0);
}

static int Answer(modbus_t* context, modbus_mapping_t* map) {
  uint8_t request[MODBUS_MAX_ADU_LENGTH];
  const int size = modbus_receive(context, request);
  if (size <= 0) return size;
  modbus_reply(context, request, size, map);
  const uint8_t* body = request + modbus_get_header_length(context);
  const int start = body[1] << 8 | body[2];
  const int count = body[0] == 6 ? 1 : body[0] == 16 ? body[4] : 0;
  if (body[0] == 5 && start < kSize) printf("coil:%d %d\n", start, map->tab_bits[start]);
  for (int i = start; i < start + count && i < kSize; ++i) {
    printf("holding:%d %d\n", i, map->tab_registers[i]);
  }
  return size;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  signal(SIGPIPE, SIG_IGN);
  setvbuf(stdout, NULL, _IOLBF, 0);
  const int tcp = !strcmp(argv[1], "tcp");
  modbus_mapping_t* map = modbus_mapping_new(kSize, kSize, kSize, kSize);
  modbus_t* context =
      tcp ? modbus_new_tcp("127.0.0.1", atoi(argv[2])) : modbus_new_rtu("-", 115200, 'N', 8, 1);
  if (!tcp) modbus_set_slave(context, 1);
  Obey(map);  // A PLC has its values before it answers.
  struct pollfd ends[kMostEnds] = {{0, POLLIN, 0},
                                   {tcp ? modbus_tcp_listen(context, 8) : atoi(argv[2]), POLLIN, 0}};
  if (ends[1].fd < 0) return 1;
  for (int count = 2; poll(ends, count, -1) >= 0 || errno == EINTR;) {
    for (int i = count - 1; i > 0; --i) {
      if (!ends[i].revents) continue;
      if (tcp && i == 1) {
        if (count < kMostEnds) ends[count++] = (struct pollfd){accept(ends[1].fd, 0, 0), POLLIN, 0};
        continue;
      }
      modbus_set_socket(context, ends[i].fd);
      if (Answer(context, map) < 0 && tcp) {
        close(ends[i].fd);
        ends[i] = ends[--count];
      }
    }
    if (ends[0].revents) Obey(map);
  }
  return 1;
}
