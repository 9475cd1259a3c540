/* system.h on Windows. */
#define WIN32_LEAN_AND_MEAN
#define _CRT_SECURE_NO_WARNINGS
#include <windows.h>
#include <objbase.h>
#include <stdio.h>
#include <wchar.h>

#include "installation.h"
#include "system.h"

#define LONGEST_PATH 32768

static wchar_t library[LONGEST_PATH], validator[LONGEST_PATH];
static HMODULE handle;
static SRWLOCK mutex = SRWLOCK_INIT;

void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }

static void put_beside_us(wchar_t *path, const wchar_t *name) {
    HMODULE own = NULL;
    // Pinning keeps this library loaded, because FreeLibrary would lose its connections without closing them.
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    GetModuleHandleExW(flags, library, &own);
    GetModuleFileNameW(own, path, LONGEST_PATH - MAX_PATH);
    wchar_t *slash = wcsrchr(path, L'\\');
    wcscpy(slash ? slash + 1 : path, name);
}

static BOOL CALLBACK load(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    /* DXC asks for its validator by its bare name, which finds one that is loaded already. */
    put_beside_us(validator, VALIDATOR);
    HMODULE loaded = GetModuleHandleW(VALIDATOR);
    if (!loaded) loaded = LoadLibraryW(GetFileAttributesW(validator) == INVALID_FILE_ATTRIBUTES ? VALIDATOR : validator);
    if (!(loaded && GetModuleFileNameW(loaded, validator, LONGEST_PATH))) *validator = 0;
    put_beside_us(library, REAL_LIBRARY);
    if (!(handle = LoadLibraryExW(library, NULL, LOAD_WITH_ALTERED_SEARCH_PATH)))
        fprintf(stderr, "shaderlink: the stand-in cannot load %ls: error %lu\n", REAL_LIBRARY, GetLastError());
    return TRUE;
}

void *real_function(const char *name) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, load, NULL, NULL);
    return handle ? (void *)GetProcAddress(handle, name) : NULL;
}

Path real_library_path(void) { return (Path){library, wcslen(library) * sizeof(wchar_t)}; }
Path validator_path(void) { return (Path){validator, wcslen(validator) * sizeof(wchar_t)}; }

/* Only PATH is searched, since the current folder may hold anyone's files. A path cannot hold a quote. */
static bool write_command(wchar_t *command, wchar_t *folders, wchar_t *program) {
    if (GetFileAttributesW(PYTHON) != INVALID_FILE_ATTRIBUTES && GetFileAttributesW(START_SCRIPT) != INVALID_FILE_ATTRIBUTES)
        return _snwprintf(command, LONGEST_PATH - 1, L"\"%ls\" -P \"%ls\" address", PYTHON, START_SCRIPT) > 0;
    return GetEnvironmentVariableW(L"PATH", folders, LONGEST_PATH)
        && SearchPathW(folders, L"shaderlink.exe", NULL, LONGEST_PATH, program, NULL)
        && _snwprintf(command, LONGEST_PATH - 1, L"\"%ls\" server address", program) > 0;
}

bool ask_for_address(char *text, size_t capacity) {
    wchar_t *memory = calloc(3 * LONGEST_PATH, sizeof(wchar_t));
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    HANDLE reading, writing;
    DWORD size = 0, waiting = 0;
    if (memory && write_command(memory, memory + LONGEST_PATH, memory + 2 * LONGEST_PATH)
        && CreatePipe(&reading, &writing, &inherited, 0)) {
        /* The child ends before we return, and the server that it starts inherits no handle from it. */
        STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = writing};
        PROCESS_INFORMATION child;
        if (CreateProcessW(NULL, memory, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &start, &child)) {
            /* It may first wait for a stuck server, and then for a new one. */
            if (WaitForSingleObject(child.hProcess, 4 * SILENCE_MILLISECONDS)) TerminateProcess(child.hProcess, 1);
            else if (PeekNamedPipe(reading, NULL, 0, NULL, &waiting, NULL) && waiting)
                ReadFile(reading, text, (DWORD)capacity - 1, &size, NULL);
            CloseHandle(child.hThread);
            CloseHandle(child.hProcess);
        }
        CloseHandle(reading);
        CloseHandle(writing);
    }
    free(memory);
    text[size] = 0;
    return size > 0;
}

uint64_t process_state(void) {
    uint64_t state = 0;
    wchar_t *variables = GetEnvironmentStringsW();
    for (const wchar_t *each = variables; each && (each[0] || each[1]); each++) state = state * 1099511628211u + *each;
    FreeEnvironmentStringsW(variables);
    return state;
}

Connection connect_to(const char *name) {
    /* With this level of security, whoever serves the pipe cannot act as our user. */
    DWORD flags = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION;
    for (ULONGLONG end = GetTickCount64() + SILENCE_MILLISECONDS;; Sleep(1)) {
        HANDLE pipe = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING, flags, NULL);
        if (pipe != INVALID_HANDLE_VALUE) return (Connection)pipe;
        if (GetLastError() != ERROR_PIPE_BUSY || GetTickCount64() > end) return NO_CONNECTION;
    }
}

static bool transfer(Connection connection, char *data, size_t size, bool is_reading) {
    HANDLE pipe = (HANDLE)connection;
    OVERLAPPED operation = {.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)};
    for (DWORD count = 0; size && operation.hEvent; data += count, size -= count) {
        BOOL is_done = is_reading ? ReadFile(pipe, data, (DWORD)size, NULL, &operation)
                                  : WriteFile(pipe, data, (DWORD)size, NULL, &operation);
        if (!is_done && GetLastError() != ERROR_IO_PENDING) break;
        if (!is_done && WaitForSingleObject(operation.hEvent, SILENCE_MILLISECONDS)) CancelIoEx(pipe, &operation);
        if (!GetOverlappedResult(pipe, &operation, &count, TRUE) || count == 0) break;
    }
    if (operation.hEvent) CloseHandle(operation.hEvent);
    return size == 0;
}

bool send_all(Connection to, const void *data, size_t size) { return transfer(to, (char *)data, size, false); }
bool receive_all(Connection from, void *data, size_t size) { return transfer(from, data, size, true); }
void disconnect(Connection connection) { CloseHandle((HANDLE)connection); }

uint32_t add_atomically(volatile uint32_t *number, int change) {
    return (uint32_t)InterlockedExchangeAdd((volatile LONG *)number, change) + (uint32_t)change;
}

void *allocate_for_caller(size_t size) { return CoTaskMemAlloc(size); }
