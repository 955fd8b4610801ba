fn main() -> std::process::ExitCode {
    l4trelease::main()
}
