from holdtrue.cli import main

main()
