project('fsprism', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'])

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DMODULE_FOLDER="@0@"'.format(get_option('prefix') / get_option('libdir') / 'fsprism'),
  '-DSTATIC_BUILD=@0@'.format(get_option('prefer_static') ? 1 : 0),
  '-DFSPRISM_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wvla', '-Wundef', '-Wmissing-prototypes', '-Wstrict-prototypes',
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-format-nonliteral'),
  language: 'c')

subdir('bpf')
subdir('src')
static = get_option('prefer_static')
executable('fsprism', main_source, static ? 'src/cli/static_build.c' : [], dependencies: core,
           link_args: static ? '-static' : [], install: true)
mpi = dependency(get_option('mpi_library') == 'any' ? ['mpi', 'mpich'] : get_option('mpi_library'),
                 required: get_option('mpi'), include_type: 'system')
if mpi.found()
  shared_module('fsprism-mpi', 'src/mpi/transport.c', name_prefix: '', include_directories: includes,
                dependencies: mpi, install: true, install_dir: get_option('libdir') / 'fsprism')
endif
subdir('man')
if get_option('tools')
  subdir('tools/lab')
  subdir('tools/bench')
endif
subdir('tests/unit')
subdir('tests/fuzz')
subdir('contrib')

install_subdir('tools/bpftrace', install_dir: get_option('datadir') / 'fsprism')
install_data('tools/grafana/dashboard.json', install_dir: get_option('datadir') / 'fsprism')
install_subdir('examples', install_dir: get_option('datadir') / 'doc/fsprism')
install_subdir('docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/fsprism')
