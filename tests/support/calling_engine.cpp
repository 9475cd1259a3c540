// Calls a DXC library as engines do, and prints all that it sees, so that a stand-in can be compared with the real one.
//
//     engine LIBRARY THREADS < calls
//
// A call is a line of fields with tabs between them: an interface, a handler, a code page, a file, and DXC's arguments.
// With 0 threads on Linux, a line may also be `reload`, `detach` or `tick`: see `change_process`.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>
#ifdef _WIN32
#include <objbase.h>
#define FREE CoTaskMemFree
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#define FREE free
#endif

struct Id { uint32_t a; uint16_t b, c; uint8_t d[8]; };
const Id COMPILER_CLASS{0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
const Id UTILS_CLASS{0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}};
const Id UTILS{0x4605c4cb, 0x2019, 0x492a, {0xad, 0xa4, 0x65, 0xf2, 0x0b, 0xb7, 0xd6, 0x7f}};
const Id COMPILER2{0xa005a9d9, 0xb8bb, 0x4594, {0xb5, 0xc9, 0x0e, 0x63, 0x3b, 0xec, 0x4d, 0x37}};
const Id COMPILER3{0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
const Id RESULT{0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};
const Id ANY_BLOB{0x8ba5fb08, 0x5195, 0x40e2, {0xac, 0x58, 0x0d, 0x98, 0x9c, 0x3a, 0x01, 0x02}};
const Id BLOB_UTF8{0x3da636c9, 0xba71, 0x4024, {0xa3, 0x01, 0x30, 0xcb, 0xf1, 0x25, 0x30, 0x5b}};
const Id VERSION{0xb04f5b50, 0x2059, 0x4f12, {0xa8, 0xff, 0xa1, 0xe0, 0xcd, 0xe1, 0xcc, 0x7e}};
const Id EXTENSIONS{0x282a56b4, 0x3f56, 0x4360, {0x98, 0xc7, 0x9e, 0xa0, 0x4a, 0x75, 0x22, 0x72}};

using Word = const wchar_t *;
struct Buffer { const void *data; size_t size; uint32_t code_page; };
struct Define { Word name, value; };
struct Unknown {
    virtual int query(const Id &, void *out) = 0;
    virtual uint32_t retain() = 0;
    virtual uint32_t release() = 0;
};
struct Blob : Unknown { virtual char *data() = 0; virtual size_t size() = 0; };
struct Handler : Unknown { virtual int load(Word name, Blob **out) = 0; };
struct Version : Unknown { virtual int version(uint32_t *major, uint32_t *minor) = 0; };
struct Extensions : Unknown { virtual void first() = 0; virtual void second() = 0; virtual int define(Word) = 0; };
struct Utils : Unknown {
    virtual void first() = 0;
    virtual int pinned_blob(const void *data, uint32_t size, uint32_t code_page, Blob **out) = 0;
    virtual void third() = 0;
    virtual int blob(const void *data, uint32_t size, uint32_t code_page, Blob **out) = 0;
};
struct Result : Unknown {
    virtual int status(int *) = 0;
    virtual int primary(Blob **) = 0;
    virtual int errors(Blob **) = 0;
    virtual int has(uint32_t kind) = 0;
    virtual int output(uint32_t kind, const Id &, Blob **, Blob **name) = 0;
    virtual uint32_t count() = 0;
    virtual uint32_t kind_at(uint32_t) = 0;
    virtual uint32_t primary_kind() = 0;
};
struct Compiler2 : Unknown {
    virtual int compile(Blob *, Word, Word, Word, Word *, uint32_t, const Define *, uint32_t, Handler *, Result **) = 0;
    virtual int preprocess(Blob *, Word, Word *, uint32_t, const Define *, uint32_t, Handler *, Result **) = 0;
    virtual int disassemble(Blob *, Blob **) = 0;
    virtual int with_debug(Blob *, Word, Word, Word, Word *, uint32_t, const Define *, uint32_t, Handler *, Result **,
                           wchar_t **, Blob **) = 0;
};
struct Compiler3 : Unknown {
    virtual int compile(const Buffer *, Word *, uint32_t, Handler *, const Id &, Result **) = 0;
    virtual int disassemble(const Buffer *, const Id &, Result **) = 0;
};

template <typename T> struct Owned {
    T *it = nullptr;
    ~Owned() { if (it) it->release(); }
    T *operator->() { return it; }
    T **operator&() { return &it; }
};

int (*create)(const Id &, const Id &, void *);
int (*create_with_allocator)(void *, const Id &, const Id &, void *);

std::string narrow(const std::wstring &text) { return std::string(text.begin(), text.end()); }

// The engine's files are not where DXC's names lead, so a library that read the disk would not find them.
bool read_file(const std::string &name, std::string &content) {
    std::ifstream file("packed/" + name, std::ios::binary);
    content.assign(std::istreambuf_iterator<char>(file), {});
    return file.is_open();
}

std::string summary(Blob *blob) {
    if (!blob) return "none";
    uint64_t hash = 0;
    for (size_t index = 0; index < blob->size(); index++) hash = hash * 1099511628211u + (uint8_t)blob->data()[index];
    return std::to_string(blob->size()) + " bytes, " + std::to_string(hash);
}

std::string run(const std::string &line);

// A blob of the engine's own making, which cannot tell its encoding.
struct BareBlob final : Blob {
    std::string content;
    uint32_t references = 1;

    explicit BareBlob(const std::string &text) : content(text) {}
    int query(const Id &, void *out) override { return *(void **)out = nullptr, (int)0x80004002; }
    uint32_t retain() override { return ++references; }
    uint32_t release() override { return --references ? references : (delete this, 0); }
    char *data() override { return &content[0]; }
    size_t size() override { return content.size(); }
};

struct Includes : Handler {
    std::string kind, last_file;
    uint32_t code_page;
    Utils *utils;
    std::ostream *log;
    std::thread::id thread = std::this_thread::get_id();
    std::set<std::string> seen;

    int query(const Id &, void *) override { return (int)0x80004002; }
    uint32_t retain() override { return 0; }
    uint32_t release() override { return 0; }
    int load(Word wide, Blob **out) override {
        std::string name = narrow(wide), content;
        *log << "load " << name << (thread == std::this_thread::get_id() ? "" : " on another thread") << "\n";
        *out = nullptr;
        if (!read_file(name, content)) return kind == "null" ? 0 : (int)0x80070002;
        bool is_first = seen.insert(name.substr(name.find_last_of("/\\") + 1)).second;
        if (kind == "once" && !is_first) content = " ";
        if (kind == "empty" && !is_first) content = "";
        if (kind == "slow" && seen.size() == 2) std::this_thread::sleep_for(std::chrono::seconds(6));
        if (kind == "nested" && seen.size() == 1) *log << run("current\tplain\t0\tinner.hlsl\t-T\tps_6_0");
        if (kind == "bare") return *out = new BareBlob(content), 0;
        if (kind == "pinned") {  // DXC copies each text at once, so one buffer does for all of them.
            last_file.swap(content);
            return utils->pinned_blob(last_file.data(), (uint32_t)last_file.size(), code_page, out);
        }
        return utils->blob(content.data(), (uint32_t)content.size(), code_page, out);
    }
};

void describe(Result *result, std::ostream &log) {
    int status = 1;
    Owned<Blob> primary, errors;
    Owned<Result> whole;
    result->status(&status), result->primary(&primary), result->errors(&errors), result->query(RESULT, &whole);
    log << "status " << status << ", primary " << whole->primary_kind() << ": " << summary(primary.it) << "\n";
    if (errors.it && errors->size()) log << "errors " << std::string(errors->data(), errors->size()).c_str() << "\n";
    for (uint32_t kind = 0; kind < 16; kind++) {
        Owned<Blob> output, name, text;
        int found = whole->output(kind, ANY_BLOB, &output, &name);
        log << "output " << kind << " of " << whole->count() << ": " << whole->has(kind) << " " << found << " "
            << whole->kind_at(kind) << ", " << summary(output.it) << ", named "
            << (name.it ? narrow((Word)name->data()) : "") << ", as text " << whole->output(kind, BLOB_UTF8, &text, nullptr) << "\n";
    }
}

std::string run(const std::string &line) {
    std::vector<std::string> fields;
    std::istringstream input(line);
    for (std::string field; std::getline(input, field, '\t');) fields.push_back(field);
    std::vector<std::wstring> texts;
    std::vector<Word> words;
    for (size_t index = 4; index < fields.size(); index++) texts.emplace_back(fields[index].begin(), fields[index].end());
    for (auto &each : texts) words.push_back(each.c_str());

    std::ostringstream log;
    Owned<Utils> utils;
    Owned<Compiler3> compiler;
    Owned<Compiler2> old;
    Owned<Version> version;
    if (create_with_allocator(nullptr, UTILS_CLASS, UTILS, &utils) || create(COMPILER_CLASS, COMPILER3, &compiler)) return "no compiler\n";
    uint32_t major = 0, minor = 0, count = (uint32_t)words.size();
    compiler->query(COMPILER2, &old), old->query(VERSION, &version), version->version(&major, &minor);
    log << "version " << major << "." << minor << "\n";

    Includes includes;
    includes.kind = fields[1], includes.code_page = std::stoul(fields[2]), includes.utils = utils.it, includes.log = &log;
    Handler *handler = includes.kind == "none" ? nullptr : &includes;
    std::string source, &way = fields[0];
    std::wstring name(fields[3].begin(), fields[3].end());
    read_file(fields[3], source);
    Buffer buffer{source.data(), source.size(), includes.code_page};
    Owned<Blob> blob, pdb, listing;
    Owned<Result> result;
    Owned<Extensions> extensions;
    utils->blob(source.data(), (uint32_t)source.size(), includes.code_page, &blob);
    const Define defines[] = {{L"N", L"7"}, {L"BARE", nullptr}};
    wchar_t *pdb_name = nullptr;
    if (way == "extended") compiler->query(EXTENSIONS, &extensions), extensions->define(L"N=9");
    auto started = std::chrono::steady_clock::now();
    log << "returned " << (
        way == "old" ? old->compile(blob.it, name.c_str(), L"main", L"ps_6_0", words.data(), count, defines, 2, handler, &result)
        : way == "debug" ? old->with_debug(blob.it, name.c_str(), L"main", L"ps_6_0", words.data(), count, defines, 2, handler, &result, &pdb_name, &pdb)
        : way == "preprocess" ? old->preprocess(blob.it, name.c_str(), words.data(), count, defines, 2, handler, &result)
        : compiler->compile(&buffer, words.data(), count, handler, RESULT, &result)) << "\n";
    if (way == "timed") return std::to_string(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count()) + "\n";
    log << "pdb " << summary(pdb.it) << ", named " << (pdb_name ? narrow(pdb_name) : "") << "\n";
    FREE(pdb_name);
    if (result.it) describe(result.it, log);
    return log.str();
}

#ifdef _WIN32
void load(const char *path) {
    create = (decltype(create))(void *)GetProcAddress(LoadLibraryA(path), "DxcCreateInstance");
    create_with_allocator = (decltype(create_with_allocator))(void *)GetProcAddress(LoadLibraryA(path), "DxcCreateInstance2");
}
std::string change_process(const std::string &, const char *) { return ""; }
#else
void *library;
void load(const char *path) {
    create = (decltype(create))dlsym(library = dlopen(path, RTLD_LAZY), "DxcCreateInstance");
    create_with_allocator = (decltype(create_with_allocator))dlsym(library, "DxcCreateInstance2");
}

// Does what engines do between compiles, and returns the id of the process that goes on.
std::string change_process(const std::string &how, const char *path) {
    if (how == "reload") dlclose(library), load(path);
    if (how == "tick") {
        itimerval often{{0, 100000}, {0, 100000}};
        signal(SIGALRM, [](int) {}), setitimer(ITIMER_REAL, &often, nullptr);
    }
    if (how == "detach") {  // As a daemon does, the child closes all that it has inherited and opens files of its own.
        if (int status; fork()) wait(&status), _exit(status != 0);
        for (int each = 3; each < 10; each++) close(each), open("/dev/null", O_RDONLY);
    }
    return std::to_string(getpid()) + "\n";
}
#endif

int main(int, char **arguments) {
    load(arguments[1]);
    int thread_count = std::stoi(arguments[2]);
    std::vector<std::string> lines;
    for (std::string line; std::getline(std::cin, line);) {
        if (thread_count) lines.push_back(line);
        else if (line.find('\t') == line.npos) std::cout << change_process(line, arguments[1]) << "end" << std::endl;
        else std::cout << run(line) << "end" << std::endl;  // Without threads, each call is answered at once.
    }
    std::atomic<size_t> next{0};
    std::vector<std::thread> threads;
    for (int index = 0; index < thread_count; index++)
        threads.emplace_back([&] { for (size_t each; (each = next++) < lines.size();) lines[each] = run(lines[each]); });
    for (auto &each : threads) each.join();
    for (auto &each : lines) std::cout << each << "end\n";
}
