# shellcheck shell=bash
# The database servers' programs, which tests/support/servers.py starts and stops, and a fake clock for lalian.

need_mysql() {
    # MariaDB installs a `mysqld` too.
    if have mysqld && [[ $(mysqld --version) == *"Ver 8.4."* ]]; then
        LALIAN_TEST_MYSQLD=$(command -v mysqld)
    else
        LALIAN_TEST_MYSQLD=$CACHE/mysql/bin/mysqld
        [[ -x $LALIAN_TEST_MYSQLD ]] || conda_install "$CACHE/mysql" mysql-server=8.4.2 mysql-client=8.4.2
    fi
    export LALIAN_TEST_MYSQLD
}

need_mariadb() {
    if have mariadbd && have mariadb-install-db; then
        LALIAN_TEST_MARIADBD=$(command -v mariadbd)
    else
        LALIAN_TEST_MARIADBD=$CACHE/mariadb/usr/sbin/mariadbd
        [[ -x $LALIAN_TEST_MARIADBD && -f $CACHE/mariadb/usr/lib/mysql/plugin/auth_ed25519.so ]] ||
            debian_unpack "$CACHE/mariadb" mariadb-server-core mariadb-client-core mariadb-server
    fi
    export LALIAN_TEST_MARIADBD
}

need_mysql57() {
    [[ -x $CACHE/mysql57/bin/mysqld ]] || conda_install "$CACHE/mysql57" mysql=5.7.20
}

need_faketime() {
    [[ -d $CACHE/faketime ]] || debian_unpack "$CACHE/faketime" libfaketime
}

need_lzop() {
    have lzop && return
    [[ -d $CACHE/lzop ]] || debian_unpack "$CACHE/lzop" lzop liblzo2-2
    PATH=$CACHE/lzop/usr/bin:$PATH
    LD_LIBRARY_PATH=$(dirname "$(find "$CACHE/lzop" -name 'liblzo2.so.2')")${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH
}

need_minio() {
    [[ -x $CACHE/minio/bin/minio ]] || conda_install "$CACHE/minio" minio-server=2025.01.20.14.49.07
}

need_trino() {
    [[ -d $CACHE/trino ]] || conda_install "$CACHE/trino" trino-server=434
}
