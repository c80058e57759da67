# Sums gcovr's table by folder. gcovr puts the figures for a long name on the next line.
/^src\// {
    split($1, parts, "/")
    folder = "src/" parts[2]
    if (NF == 1)
        getline
    else
        sub(/^[^ ]+/, "")
    lines[folder] += $1
    covered[folder] += $2
}

END {
    print "Line coverage (coverage.txt names the lines that were missed):"
    for (folder in lines)
        printf "%-12s %5d of %5d  %5.1f%%\n", folder, covered[folder], lines[folder],
            100 * covered[folder] / lines[folder] | "sort"
}
