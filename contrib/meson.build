programs = {'bindir': get_option('prefix') / get_option('bindir')}
foreach unit : ['fsprism.service', 'fsprism-trace@.service']
  configure_file(input: unit + '.in', output: unit,
                 configuration: programs, install_dir: get_option('systemd_units'))
endforeach
configure_file(input: 'mount.fuse.fsprism.in', output: 'mount.fuse.fsprism', configuration: programs,
               install_dir: get_option('sbindir'), install_mode: 'rwxr-xr-x')
install_data('fsprism.bash', rename: 'fsprism',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('prometheus/alerts.yml', install_dir: get_option('datadir') / 'fsprism')
