from toolreel_analysis.cli import main

main()
