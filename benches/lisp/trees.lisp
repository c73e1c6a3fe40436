;;;; Allocation, recursion and the garbage collector.

(defun tree (depth)
  (if (zerop depth)
      (cons nil nil)
      (cons (tree (1- depth)) (tree (1- depth)))))

(defun nodes (tree)
  (if tree (+ 1 (nodes (car tree)) (nodes (cdr tree))) 0))

(let ((kept (tree 18)))
  (format t "~D~%" (+ (loop repeat 1500 sum (nodes (tree 14))) (nodes kept))))
