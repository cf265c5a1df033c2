# shellcheck shell=bash
# A JDK, and the libraries of the Java programs in tests/warehouse/java. The fixtures compile and start them.

# Spark needs 17 or later, and this Hadoop cannot log in from 23 on.
need_java() {
    local tools=$CACHE/java
    if ! { have javac && have mvn && [[ $(javac -version 2>&1) =~ javac\ (17|21)[.\ ] ]]; }; then
        [[ -x $tools/bin/mvn ]] || conda_install "$tools" openjdk=17 maven
        PATH=$tools/bin:$PATH
    fi
    JAVA_HOME=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
    export JAVA_HOME
}

# need_jars PROGRAM [PARENT_FOLDER]
need_jars() {
    local pom=${2:-tests/warehouse/java}/$1/pom.xml folder=$CACHE/jars/$1
    need_java
    cmp -s "$pom" "$folder/pom.xml" && return
    say "fetching the libraries of $pom with Maven into $folder"
    rm -rf "$folder"
    mvn --batch-mode --quiet --file "$pom" -Dmaven.repo.local="$CACHE/maven" -DoutputDirectory="$folder" \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
    cp "$pom" "$folder/pom.xml"
}
