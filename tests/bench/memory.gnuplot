# Draws NAME.dat for each word of `names`: budgets in MiB against relative step times.
set terminal svg size 720,400 font "sans-serif,14" background "white" noenhanced
set xlabel "memory budget (MiB)"
set ylabel "step time, relative to no budget"
set xrange [0:*]
set yrange [0:*]
set grid
set border 3
set tics nomirror
plot for [name in names] name.".dat" title name with linespoints linewidth 2 pointtype 7
