fn main() -> std::process::ExitCode {
    lalian::main()
}
