libbpf = dependency('libbpf', version: '>= 1.1')
clang = find_program('clang')

# Ubuntu's bpftool is a wrapper that wants the running kernel's own. Any version will do here.
bpftool_path = get_option('bpftool')
if bpftool_path == ''
  bpftool_path = run_command('sh', '-c', '''
    for tool in bpftool /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool; do
      "$tool" version >/dev/null 2>&1 && echo "$tool" && break
    done''', check: false).stdout().strip()
endif
bpftool = find_program(bpftool_path == '' ? 'bpftool' : bpftool_path)

# For the BPF target clang does not look where Debian keeps <asm/types.h>.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()

# Each object is built twice: see versions.bpf.h.
builds = {'': [], '_before_5_17': ['-DBEFORE_5_17']}
skeletons = []
foreach source : ['probes', 'agent']
  foreach suffix, defines : builds
    name = source + suffix
    object = custom_target(name + '.bpf.o',
      input: source + '.bpf.c',
      output: name + '.bpf.o',
      depfile: name + '.bpf.d',
      command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', defines,
                get_option('werror') ? '-Werror' : [],
                '-DTARGET_' + host_machine.cpu_family(),
                '-I' + meson.project_source_root() / 'src',
                '-I' + meson.project_build_root() / 'src',
                '-idirafter', libbpf.get_variable('includedir'),
                '-idirafter', '/usr/include' / multiarch,
                '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

    # Linking drops the DWARF, which the kernel has no use for.
    linked = custom_target(name + '.o',
      input: object,
      output: name + '.o',
      command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])

    skeletons += custom_target(name + '.skel.h',
      input: linked,
      output: name + '.skel.h',
      capture: true,
      command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'])
  endforeach
endforeach

bpf_includes = include_directories('.')
