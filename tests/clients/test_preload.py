"""The preloaded library, under small C programs that do what browsers and old binaries do."""

import subprocess
import sys

import pytest

HEADERS = ["fcntl.h", "pthread.h", "stdio.h", "sys/stat.h", "sys/wait.h", "unistd.h"]

# A thread is inside `open`, waiting for a pipe's other end, when the program forks. Chromium starts
# its helpers so, and the child opens /dev/null. It hangs if that thread held a lock.
FORKS_BESIDE_A_THREAD = r"""
static void *wait_in_open(void *_) { open("pipe", O_RDONLY); return 0; }

int main(void) {
    pthread_t thread;
    mkfifo("pipe", 0600);
    pthread_create(&thread, 0, wait_in_open, 0);
    usleep(300000);
    if (fork() == 0)
        _exit(open("/dev/null", O_RDONLY) < 0 || access("/sys/class/hidraw/hidraw0", 0));
    int status;
    wait(&status);
    _exit(status != 0);
}
"""

BUILT_FOR_OLDER_GLIBC = r"""
int __fxstat(int, int, struct stat *), __fxstat64(int, int, struct stat *);
int __xstat(int, const char *, struct stat *);
int __fxstatat(int, int, const char *, struct stat *, int);

int main(void) {
    struct stat it[4];
    int key = open("/dev/hidraw0", O_RDWR);
    if (__fxstat(1, key, it) || __fxstat64(1, key, it + 1) || __xstat(1, "/dev/hidraw0", it + 2) ||
        __fxstatat(1, AT_FDCWD, "/sys/class/hidraw/hidraw0", it + 3, 0))
        return 1;
    return !(S_ISCHR(it[0].st_mode) && S_ISCHR(it[1].st_mode) && S_ISCHR(it[2].st_mode));
}
"""


@pytest.mark.parametrize(
    "source", [FORKS_BESIDE_A_THREAD, BUILT_FOR_OLDER_GLIBC], ids=["fork", "older glibc"]
)
def test_a_program_works(key, attached, folder, source):
    text = "".join(f"#include <{name}>\n" for name in HEADERS) + source
    subprocess.run(["cc", "-o", folder / "program", "-xc", "-"], input=text.encode(), check=True)
    # `timeout` ends the child of the fork too.
    subprocess.check_call(["timeout", "-sKILL", "60", folder / "program"], env=attached, cwd=folder)


def test_the_tool_finds_the_key_as_a_hid_device(key, attached, folder):
    variables = attached | {"XDG_STATE_HOME": str(folder)}
    listed = subprocess.check_output([sys.executable, "-m", "nestkey", "list"], env=variables)
    assert listed.split()[:2] == [b"/dev/hidraw0", b"nestkey"]
